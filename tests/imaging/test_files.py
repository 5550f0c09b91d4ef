import gc
import json

import imagecodecs
import numpy as np
import OpenImageIO as oiio
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from nli_jax import InputError
from nli_jax.imaging import decoding
from nli_jax.imaging.colour import (
    encode_transfer,
    linear_to_srgb,
    srgb_to_linear,
    to_srgb_primaries,
    transfer_table,
)
from nli_jax.imaging.reading import read_mask, read_picture
from nli_jax.imaging.resampling import resize
from nli_jax.imaging.stored import icc_profile
from nli_jax.imaging.writing import read_scales, write_image, write_images

PIXELS = np.random.default_rng(0).integers(40, 220, (3, 4, 3), np.uint8).repeat(16, 0).repeat(16, 1)
LINEAR = srgb_to_linear(PIXELS / 255)
ALPHA = np.linspace(0, 255, 64).astype(np.uint8)[None].repeat(48, 0)


@given(st.floats(0, 4))
def test_the_srgb_curve_goes_there_and_back(value):
    assert srgb_to_linear(linear_to_srgb(np.array(value))) == pytest.approx(value, abs=1e-7)


def test_integers_are_srgb_and_floats_linear_unless_told():
    grey = np.full((1, 1, 3), 128, np.uint8)
    assert read_picture(grey).rgb == pytest.approx(0.21586, abs=1e-5)
    assert read_picture(grey.astype(np.uint16) * 257).rgb == pytest.approx(0.21586, abs=1e-5)
    assert read_picture(grey, linear=True).rgb == pytest.approx(128 / 255)
    assert read_picture(grey / 255).rgb == pytest.approx(128 / 255)
    assert read_picture(grey / 255, linear=False).rgb == pytest.approx(0.21586, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "RGB", {}),
        ("pâté été.PNG", "P", {}),
        ("really a png.jpg", "RGB", {"format": "png"}),
        ("no extension", "RGB", {"format": "png"}),
        ("a.tif", "RGB", {"compression": "tiff_lzw"}),
        ("a.tif", "CMYK", {}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.bmp", "RGB", {}),
        ("a.jpg", "RGB", {"quality": 100, "subsampling": 0, "progressive": True}),
        ("a.jpg", "CMYK", {"quality": 100, "subsampling": 0}),
    ],
)
def test_a_picture_reads_the_same_however_it_was_saved(tmp_path, name, mode, options):
    Image.fromarray(PIXELS).convert(mode, palette=Image.Palette.ADAPTIVE).save(
        tmp_path / name, **options
    )
    with Image.open(tmp_path / name) as opened:
        for source in (tmp_path / name, opened):
            rgb, alpha = read_picture(source)
            np.testing.assert_allclose(rgb, LINEAR, atol=0.015 if "quality" in options else 1e-6)
            assert alpha is None


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_alpha_is_read_and_not_multiplied_in(tmp_path, name):
    Image.fromarray(np.dstack([PIXELS, ALPHA])).save(tmp_path / name, lossless=True, exact=True)
    rgb, alpha = read_picture(tmp_path / name)
    np.testing.assert_allclose(rgb, LINEAR, atol=1e-6)
    np.testing.assert_allclose(alpha, ALPHA / 255, atol=1e-6)


@pytest.mark.parametrize("alpha", [[], [ALPHA]])
def test_grey_pictures_become_rgb(tmp_path, alpha):
    Image.fromarray(np.dstack([PIXELS[..., 0], *alpha]).squeeze()).save(tmp_path / "a.png")
    picture = read_picture(tmp_path / "a.png")
    np.testing.assert_allclose(picture.rgb, LINEAR[..., [0, 0, 0]], atol=1e-6)
    assert (picture.alpha is not None) == bool(alpha)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_exif_orientation_is_applied(tmp_path, name, orientation):
    stored = {2: PIXELS[:, ::-1], 3: PIXELS[::-1, ::-1], 4: PIXELS[::-1], 5: PIXELS.swapaxes(0, 1)}
    stored |= {6: np.rot90(PIXELS), 7: PIXELS[::-1, ::-1].swapaxes(0, 1), 8: np.rot90(PIXELS, -1)}
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {} if name == "a.tif" else {"quality": 100, "subsampling": 0, "lossless": True}
    Image.fromarray(stored[orientation]).save(tmp_path / name, exif=exif, **options)
    np.testing.assert_allclose(read_picture(tmp_path / name).rgb, LINEAR, atol=0.015)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_a_colour_profile_is_applied(tmp_path, name):
    to_adobe = np.array([[0.71513, 0.28487, 0], [0, 1, 0], [0, 0.04116, 0.95884]])
    stored = np.uint8(np.rint((LINEAR @ to_adobe.T) ** (256 / 563) * 255))
    Image.fromarray(stored).save(
        tmp_path / name, icc_profile=imagecodecs.cms_profile("adobergb"), lossless=True
    )
    np.testing.assert_allclose(read_picture(tmp_path / name).rgb, LINEAR, atol=0.008)


@pytest.mark.parametrize(
    "on", [np.uint8(1), np.uint8(255), np.uint16(65025), np.int64(1), np.float32(1), True]
)
def test_a_mask_is_on_at_its_largest_value(on):
    mask = ALPHA > 100
    for stored in (mask * on, np.dstack([mask * on] * 3)):
        np.testing.assert_array_equal(read_mask(stored), mask)


def test_a_cut_out_is_a_mask_by_its_alpha():
    np.testing.assert_allclose(read_mask(np.dstack([0 * PIXELS, ALPHA])), ALPHA / 255, atol=1e-6)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "bmp", "exr", "hdr"])
@pytest.mark.parametrize("share", [0.01, 0.6, 0.9])
def test_a_truncated_file_is_refused_quietly(tmp_path, capfd, suffix, share):
    path = tmp_path / f"a.{suffix}"
    assert oiio.ImageBuf(np.random.default_rng(0).random((64, 64, 3), np.float32)).write(
        str(path), "half" if suffix == "exr" else "uint8"
    )
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read_picture(path)
    gc.collect()
    assert capfd.readouterr() == ("", "")


def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path, monkeypatch):
    Image.fromarray(PIXELS).save(tmp_path / "a.bmp")
    (tmp_path / "a.bmp").write_bytes((tmp_path / "a.bmp").read_bytes()[:100])
    monkeypatch.setattr(decoding, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="64x48"):
        read_picture(tmp_path / "a.bmp")


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.exr"])
def test_written_images_clip_nothing_and_keep_colour_under_zero_alpha(tmp_path, name):
    image = np.float32(np.random.default_rng(0).random((70, 64, 3)) * 5)
    alpha = np.float32(ALPHA[:1].repeat(70, 0) / 255)
    write_images(tmp_path, {name: image}, alpha)
    write_images(tmp_path, {"other.png": image / 10})
    scales = json.loads((tmp_path / "scales.json").read_text())["scales"]
    assert scales["other.png"] == 1
    found = read_picture(tmp_path / name)
    np.testing.assert_allclose(found.rgb * scales[name], image, atol=2e-4)
    np.testing.assert_allclose(found.alpha, alpha, atol=1e-5)


@pytest.mark.parametrize("factor", ["NaN", "0", "null", "1,"])
def test_a_factor_that_is_no_positive_number_is_refused(tmp_path, factor):
    (tmp_path / "scales.json").write_text(f'{{"scales": {{"a.png": {factor}}}}}')
    with pytest.raises(InputError, match="damaged"):
        read_scales(tmp_path)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_image(tmp_path / "a.png", LINEAR)
    before = (tmp_path / "a.png").read_bytes()
    with pytest.raises(ValueError, match="dimension"):
        write_image(tmp_path / "a.png", LINEAR, ALPHA[:3])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@given(st.integers(1, 200), st.integers(1, 200))
def test_resizing_in_bands_equals_resizing_at_once(height, cut):
    whole = resize(np.float32(LINEAR), (height + cut, 70))
    bands = [
        resize(np.float32(LINEAR), (height + cut, 70), rows)
        for rows in (slice(0, cut), slice(cut, None))
    ]
    np.testing.assert_allclose(np.concatenate(bands), whole, atol=1e-4)


@pytest.mark.parametrize(("mode", "profile"), [("L", "srgb"), ("CMYK", "srgb"), ("RGB", "gray")])
def test_a_profile_left_from_another_mode_does_no_harm(tmp_path, mode, profile):
    grey = Image.fromarray(PIXELS[..., 0]).convert(mode)
    grey.save(tmp_path / "a.tif", icc_profile=imagecodecs.cms_profile(profile))
    np.testing.assert_allclose(
        read_picture(tmp_path / "a.tif").rgb, LINEAR[..., [0] * 3], atol=1e-3
    )


@pytest.mark.parametrize("transfer", [13, 8, 16, 18])
def test_every_8_bit_level_survives_a_video_curve(transfer):
    levels = transfer_table(np.dtype(np.uint8), transfer)
    assert (np.diff(levels) > 0).all()
    np.testing.assert_array_equal(encode_transfer(levels, transfer, np.uint8), np.arange(256))
    assert encode_transfer(np.float32([-1, 1e9]), transfer, np.uint8).tolist() == [0, 255]


def test_display_p3s_red_is_the_published_one():
    np.testing.assert_allclose(to_srgb_primaries(12)[0], [1.2249, -0.0421, -0.0196], atol=2e-4)


@pytest.mark.parametrize("tag", ["profile", "codes", "none"])
def test_a_phones_heic_reads_like_a_clean_file(tmp_path, tag):
    rgb = LINEAR if tag == "none" else LINEAR @ np.linalg.inv(to_srgb_primaries(12))
    image = Image.fromarray(np.rot90(np.uint8(np.rint(linear_to_srgb(rgb) * 255))))
    exif = Image.Exif()
    exif[0x0112] = 6
    curve = np.float32(srgb_to_linear(np.linspace(0, 1, 1024)))
    options = {
        "profile": {"icc_profile": icc_profile(12, transferfunction=curve)},
        "codes": {"save_nclx_profile": True, "color_primaries": 12, "transfer_characteristics": 13},
        "none": {},
    }[tag]
    pillow_heif.from_pillow(image).save(
        tmp_path / "IMG.JPG", quality=-1, chroma=444, exif=exif.tobytes(), **options
    )
    np.testing.assert_allclose(read_picture(tmp_path / "IMG.JPG").rgb, LINEAR, atol=0.015)


@pytest.mark.parametrize(("gamma", "expected"), [(100_000, PIXELS / 255), (45_455, LINEAR)])
def test_a_pngs_gamma_is_followed(tmp_path, gamma, expected):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", gamma.to_bytes(4))
    Image.fromarray(PIXELS).save(tmp_path / "a.png", pnginfo=chunks)
    np.testing.assert_allclose(read_picture(tmp_path / "a.png").rgb, expected, atol=1e-3)
