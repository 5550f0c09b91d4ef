import json
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import nli_jax
from nli_jax import InputError
from nli_jax.cli import main
from nli_jax.imaging.colour import linear_to_srgb, srgb_to_linear
from nli_jax.imaging.layers import LAYER_NAMES
from nli_jax.imaging.resampling import resize
from nli_jax.imaging.video import EXACT, open_video

TIMES = [0, 40, 80, 200, 240, 300, 500, 540]


@pytest.fixture(scope="module")
def scene(photograph):
    return resize(resize(photograph[0] + 0.05, (12, 18)), (64, 96)) * 0.6


def write_clip(path, images, times=None, codec="libx264", sound=None, rotation=0, **settings):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, {"crf": "4"})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.max_b_frames = 0 if times else 2 * (codec == "libx264")
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        if rotation:
            stream.set_display_rotation(rotation)
        if sound:
            track = container.add_stream(sound, 48_000, layout="mono")
            tone = np.sin(np.arange(24_000, dtype=np.float32) / 10)[None] / 2
            samples = av.AudioFrame.from_ndarray(tone, "flt", "mono")
            samples.sample_rate, samples.pts = 48_000, 0
            container.mux(track.encode(samples) + track.encode(None))
        for index, image in enumerate(images):
            pixels = np.rint(linear_to_srgb(image.clip(0, 1)) * 255).astype(np.uint8, order="C")
            matrix = "ITU709" if settings.get("colorspace") == 1 else "ITU601"
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                format=stream.codec_context.pix_fmt,
                dst_colorspace=matrix,
                interpolation=EXACT,
                dst_color_range=settings.get("color_range", 1),
            )
            frame.pts = times[index] if times else index
            frame.time_base = Fraction(1, 1000 if times else 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def read_clip(path):
    """Linear frames and their times in milliseconds, by FFmpeg's own reading of the tags."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
        pixels = [f.to_ndarray(format="rgb24", interpolation=EXACT) for f in frames]
        return srgb_to_linear(np.stack(pixels) / 255), [round(f.time * 1000) for f in frames]


def read_sound(path):
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
        return np.concatenate([f.to_ndarray()[0] for f in frames])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("b:c d.MOV", {"rotation": 90}),
        ("a.mp4", {"rotation": -90}),
        ("a.mp4", {"rotation": 180, "colorspace": 1, "color_range": 2}),
        ("a.mkv", {"pix_fmt": "yuv444p10le"}),
        ("a.webm", {"codec": "libvpx-vp9"}),
        ("a.avi", {}),
        ("a.mts", {}),
    ],
)
def test_a_clip_reads_the_same_however_it_was_saved(scene, tmp_path, name, options):
    stored = np.rot90(scene, -options.get("rotation", 0) // 90)
    with open_video(write_clip(tmp_path / name, [stored] * 6, **options)) as video:
        frames = list(video.frames())
        assert np.abs(video.coding.decode(frames[-1].values) - scene).mean() < 0.005
        assert [(f.pts - frames[0].pts) * video.time_base * 25 for f in frames] == list(range(6))


def test_the_layers_keep_the_timing_and_rotation_and_add_up(scene, tmp_path):
    images = [np.roll(scene, 3 * index, axis=1)[:63, :95] for index in range(len(TIMES))]
    clip = tmp_path / "clip.mov"
    write_clip(clip, [np.rot90(x) for x in images], TIMES, rotation=-90, pix_fmt="yuv444p")
    main(["decompose", str(clip), "-o", str(tmp_path)])
    scales = json.loads((tmp_path / "clip/scales.json").read_text())["scales"]
    layers = []
    for name in (f"{layer}.mp4" for layer in LAYER_NAMES):
        frames, times = read_clip(tmp_path / "clip" / name)
        assert times == TIMES
        layers.append(frames * scales[name])
    assert np.abs(layers[0] * layers[1] + layers[2] - images).mean() < 0.008
    assert (tmp_path / "clip/sheet.png").is_file()


def test_the_albedo_of_a_still_scene_does_not_follow_the_exposure(scene, tmp_path):
    gains = 2 ** (0.7 * np.sin(np.arange(30) / 4))
    main(
        [
            "decompose",
            str(write_clip(tmp_path / "a.mp4", [scene * g for g in gains])),
            "-o",
            str(tmp_path),
        ]
    )
    albedo, _ = read_clip(tmp_path / "a/albedo.mp4")
    assert albedo.std(axis=0).mean() < 0.02 * albedo.mean()


def test_after_a_cut_nothing_is_left_of_the_scene_before(scene, tmp_path):
    other = scene[::-1, ::-1, ::-1] ** 2
    write_clip(tmp_path / "cut.mp4", [scene] * 4 + [other] * 2)
    write_clip(tmp_path / "alone.mp4", [other] * 2)
    main(["decompose", str(tmp_path), "-o", str(tmp_path / "out")])
    cut, alone = (read_clip(tmp_path / f"out/{x}/albedo.mp4")[0][-1] for x in ("cut", "alone"))
    assert np.abs(cut - alone).mean() < 0.06 * alone.mean()


@pytest.mark.parametrize(
    ("sound", "suffix"), [("aac", "mp4"), ("pcm_f32le", "mp4"), ("aac", "webm")]
)
def test_an_edited_clip_keeps_its_sound_and_timing(scene, tmp_path, sound, suffix):
    clip = write_clip(tmp_path / "a.mov", [scene] * len(TIMES), TIMES, sound=sound)
    nli_jax.edit_file(clip, output := tmp_path / f"b.{suffix}", recolour="#2040c0")
    frames, times = read_clip(output)
    assert [time - times[0] for time in times] == TIMES
    assert frames[..., 2].mean() > 3 * frames[..., 0].mean()
    before, after = read_sound(clip), read_sound(output)
    assert len(after) == pytest.approx(len(before), rel=0.06)
    assert after.std() == pytest.approx(before.std(), rel=0.06)
    if (sound, suffix) == ("aac", "mp4"):
        np.testing.assert_array_equal(after[:24_000], before[:24_000])


@pytest.mark.parametrize("name", ["b.mov", "b.mp4"])
def test_an_edit_that_changes_nothing_keeps_a_clips_pixels(scene, tmp_path, name):
    clip = write_clip(
        tmp_path / "a.mov", [scene * g for g in (1, 0.5, 0.2)], sound="aac", rotation=90
    )
    nli_jax.edit_file(clip, tmp_path / name)
    np.testing.assert_equal(read_clip(tmp_path / name), read_clip(clip))
    with open_video(tmp_path / name) as video:
        assert video.shape == (96, 64)


def test_an_hdr_clip_stays_hdr(scene, tmp_path):
    tags = {"color_trc": 18, "color_primaries": 9, "pix_fmt": "yuv420p10le"}
    clip = write_clip(tmp_path / "a.mov", [scene] * 2, **tags)
    nli_jax.edit_file(clip, tmp_path / "b.mp4", specular=0.99)
    with open_video(clip) as before, open_video(tmp_path / "b.mp4") as after:
        assert after.coding == before.coding
        assert after.coding.deep and after.coding.peak > 3
        a, b = (next(video.frames()).values / 65535 for video in (before, after))
        assert np.abs(a - b).mean() < 0.015


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "text.mp4"])
def test_a_cut_file_is_refused_and_leaves_nothing(scene, tmp_path, name):
    rng = np.random.default_rng(0)
    clip = write_clip(tmp_path / name, list(rng.random((12, 64, 96, 3))), list(range(0, 6000, 500)))
    playlist = b"ffconcat version 1.0\nfile other.mp4\n"
    write_clip(tmp_path / "other.mp4", [scene])
    clip.write_bytes(
        playlist if name == "text.mp4" else clip.read_bytes()[: clip.stat().st_size // 2]
    )
    with pytest.raises(InputError, match="truncated"):
        nli_jax.edit_file(clip, tmp_path / "out/b.mp4", specular=0)
    assert not list(tmp_path.glob("out/*"))


def test_one_mask_serves_for_every_frame(scene, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [scene] * 3)
    Image.fromarray(np.indices((64, 96))[1] < 48).save(mask := tmp_path / "mask.png")
    main(["decompose", str(clip), "--mask", str(mask), "-o", str(tmp_path)])
    nli_jax.edit_file(clip, tmp_path / "b.mp4", mask, recolour="blue")
    for name in ("a/albedo.mp4", "b.mp4"):
        change = np.abs(read_clip(tmp_path / name)[0] - scene)
        assert change[:, :, 56:].mean() < 0.01 < 0.03 < change[:, :, :40].mean()
