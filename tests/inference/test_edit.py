import imagecodecs
import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image

import nli_jax
from nli_jax import InputError
from nli_jax.cli import main
from nli_jax.imaging.colour import linear_to_srgb, luminance, srgb_to_linear
from nli_jax.imaging.decoding import decode
from nli_jax.imaging.reading import read_picture
from nli_jax.inference.editing import linear_colour

ADOBE = imagecodecs.cms_profile("adobergb")
RED, GREEN = np.s_[30:66, 20:44], np.s_[30:66, 52:76]


@pytest.fixture(scope="module")
def ball():
    """Red on the left and green on the right, with fine stripes and one highlight; and its mask."""
    y, x = np.mgrid[-1.1:1.1:96j, -1.1:1.1:96j]
    z = np.sqrt(np.maximum(1 - x**2 - y**2, 0))
    albedo = np.where(x[..., None] < 0, [0.6, 0.06, 0.05], [0.08, 0.4, 0.1])
    albedo[::6] *= 0.5
    facing = np.maximum(0.8 * z - 0.6 * y, 0)
    gloss = 0.5 * np.exp(-((x + 0.3) ** 2 + (y + 0.5) ** 2) / 0.008)
    image = albedo * (0.1 + 0.7 * facing[..., None]) + gloss[..., None]
    return np.float32(np.where(z[..., None] > 0, image, 0.2)), z > 0


def integers(image, dtype=np.uint8):
    return np.rint(linear_to_srgb(image.clip(0, 1)) * np.iinfo(dtype).max).astype(dtype)


def test_recolouring_keeps_texture_shading_highlights_and_background(ball):
    image, mask = ball
    layers, edited = nli_jax.decompose(*ball), nli_jax.edit(*ball, recolour=(0.05, 0.1, 0.3))
    albedo = ((edited - layers.specular) / layers.shading)[mask]
    np.testing.assert_allclose(albedo.mean(axis=0), [0.05, 0.1, 0.3], rtol=0.01)
    assert np.corrcoef(luminance(albedo), luminance(layers.albedo[mask]))[0, 1] > 0.999
    np.testing.assert_array_equal(edited[~mask], image[~mask])


@pytest.mark.parametrize(
    "part",
    [
        {"near": "red"},
        {"near": "#b04040"},
        {"at": (30, 50)},
        {"region": np.indices((96, 96))[1] < 48},
    ],
    ids=["name", "hex", "pixel", "region"],
)
def test_only_the_chosen_paint_is_recoloured(ball, part):
    edited = nli_jax.edit(*ball, recolour="blue", **part)
    assert (edited[RED][..., 2] > 3 * edited[RED][..., 0]).mean() > 0.95
    np.testing.assert_array_equal(edited[GREEN], ball[0][GREEN])


def test_orange_is_not_near_red(ball):
    image = ball[0].copy()
    image[:, 48:] = image[:, 48:, 1:2] * np.float32([1.8, 0.55, 0.08])
    edited = nli_jax.edit(image, ball[1], recolour="blue", near="red")
    np.testing.assert_array_equal(edited[GREEN], image[GREEN])


def test_the_specular_is_removed_scaled_or_spread(ball):
    layers = nli_jax.decompose(*ball)
    diffuse = layers.albedo * layers.shading
    for gain in (0, 2.5):
        expected = diffuse + gain * layers.specular
        np.testing.assert_allclose(nli_jax.edit(*ball, specular=gain), expected, atol=1e-5)
    spread = nli_jax.edit(*ball, blur=6) - diffuse
    assert spread.max() < 0.5 * layers.specular.max()
    assert spread.sum() == pytest.approx(layers.specular.sum(), rel=0.1)


def save_kinds(folder, image, mask):
    eight, alpha = Image.fromarray(integers(image)), np.uint8(mask) * 200
    eight.save(folder / "adobe.png", icc_profile=ADOBE)
    eight.save(folder / "phone.jpg", icc_profile=ADOBE)
    eight.convert("L").save(
        folder / "grey.png", icc_profile=imagecodecs.cms_profile("gray", gamma=2.2)
    )
    Image.fromarray(np.dstack([integers(image), alpha])).save(folder / "cut.webp", lossless=True)
    (folder / "deep.png").write_bytes(imagecodecs.png_encode(integers(image, np.uint16)))
    assert oiio.ImageBuf(image * 3).write(str(folder / "bright.exr"))
    return sorted(folder.iterdir())


def test_what_an_edit_leaves_alone_keeps_its_values_depth_and_profile(ball, tmp_path):
    (tmp_path / "in").mkdir()
    files = save_kinds(tmp_path / "in", *ball)
    Image.fromarray(np.indices((96, 96))[1] < 48).save(tmp_path / "left.png")
    half = ["--region", str(tmp_path / "left.png"), "--specular", "3"]
    for name, options, kept in (("same", [], 0), ("half", half, 48)):
        main(["edit", str(tmp_path / "in"), "-o", str(tmp_path / name), *options])
        for file in files:
            before, after = decode(file), decode(*tmp_path.glob(f"{name}/{file.stem}.*"))
            assert (after.colour.dtype, after.profile) == (before.colour.dtype, before.profile)
            np.testing.assert_array_equal(after.pixels()[:, kept:], before.pixels()[:, kept:])
            assert np.array_equal(after.colour, before.colour) == (not options), file
    nli_jax.edit_file(tmp_path / "in/phone.jpg", tmp_path / "again.jpeg")
    assert (tmp_path / "again.jpeg").read_bytes() == (tmp_path / "in/phone.jpg").read_bytes()


def test_an_edit_means_the_same_in_any_files_colour_space(ball, tmp_path):
    for file in save_kinds(tmp_path, *ball):
        rgb, alpha = read_picture(file)
        mask = None if alpha is not None else ball[1]
        output = tmp_path / f"edited-{file.stem}.tif"
        nli_jax.edit_file(file, output, mask, recolour="#607090")
        expected = nli_jax.edit(
            rgb if alpha is None else np.dstack([rgb, alpha]), mask, recolour="#607090"
        )
        assert np.abs(read_picture(output).rgb - expected[..., :3]).mean() < 0.002, file


def test_a_pil_image_and_an_array_come_back_as_they_went_in(ball):
    pixels = integers(ball[0])
    image = Image.fromarray(pixels)
    np.testing.assert_array_equal(nli_jax.edit(image, specular=0), nli_jax.edit(pixels, specular=0))
    image.info["icc_profile"] = ADOBE
    assert nli_jax.edit(image, specular=0).info["icc_profile"] == ADOBE
    assert nli_jax.edit(pixels[..., 0], specular=0).shape == (96, 96)


@pytest.mark.parametrize("colour", ["teal", "#008080", "008080", "0,128,128", (0, 128, 128)])
def test_a_colour_is_srgb_however_it_is_written(colour):
    np.testing.assert_allclose(linear_colour(colour), srgb_to_linear(np.array([0, 128, 128]) / 255))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--recolour bleu", "not a colour"),
        ("--recolour 300,0,0", "not a colour"),
        ("--near red", "give recolour too"),
        ("--recolour red --near magenta", "none of that paint"),
        ("--recolour red --at 96,3", "outside the picture"),
        ("--recolour red --at 0,0", "outside the mask"),
        ("--specular nan", "specular must be"),
        ("--blur -1", "blur must be"),
        ("-o a.png", "would be overwritten"),
        ("-o b.gif", "must end in"),
        ("-o b.jpg", "cannot hold transparency"),
    ],
)
def test_an_edit_that_cannot_be_made_is_named(ball, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(np.dstack([integers(ball[0]), np.uint8(ball[1]) * 255])).save("a.png")
    with pytest.raises(SystemExit, match=cause):
        main(["edit", "a.png", "-o", "b.png", *arguments.split()])
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]


def test_a_region_of_another_size_is_named(ball):
    with pytest.raises(InputError, match="region is 3x2"):
        nli_jax.edit(*ball, region=np.ones((2, 3)), specular=0)
