import json
import os
import shutil

import imagecodecs
import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image

from nli_jax import Layers
from nli_jax.cli import main
from nli_jax.imaging.layers import LAYER_NAMES
from nli_jax.imaging.reading import read_mask, read_picture
from tests.scenes import CUBE, MATERIALS, write_files, write_maps


def run(*arguments):
    main([str(argument) for argument in arguments])


def read_scaled(folder, name):
    return (
        read_picture(folder / name).rgb
        * json.loads((folder / "scales.json").read_text())["scales"][name]
    )


@pytest.fixture
def small(example, tmp_path):
    with Image.open(example) as image:
        image.reduce(8).save(tmp_path / "small.png")
    return tmp_path / "small.png"


@pytest.mark.parametrize("suffix", ["png", "exr", "tiff"])
def test_the_written_layers_give_the_photograph_back(small, tmp_path, suffix):
    run("decompose", small, "-o", tmp_path / "out", "--format", suffix)
    folder, (image, alpha) = tmp_path / "out" / "small", read_picture(small)
    names = [f"{layer}.{suffix}" for layer in LAYER_NAMES]
    assert {path.name for path in folder.iterdir()} == {
        *names,
        "sheet.png",
        "scales.json",
        *["layers.exr"] * (suffix == "exr"),
    }
    np.testing.assert_allclose(
        Layers(*(read_scaled(folder, n) for n in names), None).compose(), image, atol=3e-4
    )
    np.testing.assert_allclose(read_picture(folder / names[1]).alpha, alpha, atol=1e-4)
    if suffix == "exr":
        together = oiio.ImageBuf(str(folder / "layers.exr"))
        planes = dict(zip(together.spec().channelnames, together.get_pixels().T, strict=True))
        green = planes["albedo.G"] * planes["shading.G"] + planes["specular.G"]
        np.testing.assert_allclose([green.T, planes["G"].T], [image[..., 1]] * 2, atol=1e-5)
    if suffix == "png":
        assert imagecodecs.png_decode((folder / names[0]).read_bytes()).dtype == np.uint16
    with Image.open(folder / "sheet.png") as sheet:
        assert sheet.width > 5 * 256
        assert np.asarray(sheet)[:20].max() > 200, "the labels are missing"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.png"], "gone.png does not exist"),
        (["empty.png"], "empty.png is empty"),
        (["cut.png"], "cut.png is truncated"),
        (["small.png", "--mask", "mask.png"], "mask.png is 3x2, but small.png is"),
        (["small.png", "--mask", "gone.png"], "gone.png does not exist"),
        (["small.png", "--model", "best"], "unknown model 'best'"),
        (["small.png", "--model", "small.png"], "not a weights file"),
        (["small.png", "-o", "mask.png"], "mask.png"),
    ],
)
def test_bad_input_gets_one_line_and_a_failing_exit(
    small, tmp_path, monkeypatch, capfd, arguments, cause
):
    monkeypatch.chdir(
        write_files(tmp_path, {"empty.png": b"", "cut.png": small.read_bytes()[:900]})
    )
    Image.new("L", (3, 2), 255).save("mask.png")
    with pytest.raises(SystemExit) as stop:
        run("decompose", "-o", "out", *arguments)
    assert stop.value.code
    (line,) = (capfd.readouterr().err or stop.value.code).splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_a_folder_goes_on_past_a_bad_image_and_keeps_namesakes_apart(small, tmp_path, capfd):
    data = small.read_bytes()
    files = {
        "a.png": data,
        "A.jpg": data,
        "a_png.png": data,
        "bad.png": b"x",
        "notes.txt": "",
        "._a.png": b"x",
    }
    with pytest.raises(SystemExit):
        run("decompose", write_files(tmp_path / "in", files), "-o", tmp_path / "out")
    assert {path.parent.name for path in tmp_path.glob("out/*/albedo.png")} == {
        "A_jpg",
        "a_png",
        "a_png_2",
    }
    (line,) = capfd.readouterr().err.splitlines()
    assert "bad.png" in line


@pytest.mark.parametrize("masks", ["in", "masks"])
def test_masks_are_matched_by_name_and_a_missing_one_is_reported(small, tmp_path, capfd, masks):
    write_files(tmp_path / "in", dict.fromkeys(["Thé.png", "b.png", "c.png"], small.read_bytes()))
    (tmp_path / masks).mkdir(exist_ok=True)
    shape = read_mask(small).shape
    for name, rows in (("the\N{COMBINING ACUTE ACCENT}_mask.png", 9), ("b-mask.TIF", 20)):
        mask = np.arange(shape[0])[:, None].repeat(shape[1], 1) < rows
        Image.fromarray(np.uint8(mask)).save(tmp_path / masks / name)
    with pytest.raises(SystemExit):
        run("decompose", tmp_path / "in", "--mask", tmp_path / masks, "-o", tmp_path / "out")
    rows = {p.parent.name: read_mask(p)[:, 0].sum() for p in tmp_path.glob("out/*/albedo.png")}
    assert rows == {"Thé": 9, "b": 20}
    (line,) = capfd.readouterr().err.splitlines()
    assert "no c.png" in line


def test_a_name_in_an_old_encoding_is_read_and_written(small, tmp_path):
    name = os.fsdecode("café".encode("latin-1"))
    run("decompose", small.rename(tmp_path / f"{name}.png"), "-o", tmp_path)
    assert read_picture(tmp_path / name / "albedo.png").rgb.any()


def test_an_input_is_never_overwritten(small, tmp_path):
    (tmp_path / "albedo").mkdir()
    photograph = shutil.copy(small, tmp_path / "albedo" / "albedo.png")
    with pytest.raises(SystemExit, match="would be overwritten"):
        run("decompose", photograph, "-o", tmp_path)
    assert photograph.read_bytes() == small.read_bytes()


def test_render_writes_views_whose_layers_add_up(tmp_path):
    write_files(
        tmp_path, {"box/a.obj": "mtllib a.mtl\nusemtl grey\n" + CUBE, "box/a.mtl": MATERIALS}
    )
    sky = write_maps(tmp_path) / "dusk.exr"
    run(
        "render",
        tmp_path / "box/a.obj",
        "--envmap",
        sky,
        "--views",
        2,
        "--size",
        32,
        "-o",
        tmp_path / "out",
    )
    masks = []
    for folder in (tmp_path / "out" / "000", tmp_path / "out" / "001"):
        layers = Layers(
            *(read_scaled(folder, f"{n}.png") for n in LAYER_NAMES), read_mask(folder / "mask.png")
        )
        image, inside = read_scaled(folder, "image.png"), layers.mask == 1
        np.testing.assert_allclose(layers.compose()[inside], image[inside], atol=5e-4)
        np.testing.assert_allclose(layers.albedo[inside], 0.214, atol=1e-3)
        assert image[0, 0, 2] == pytest.approx(2 * image[0, 0, 0], rel=0.01)
        masks.append(layers.mask)
    assert not np.array_equal(*masks)


def test_a_command_that_succeeds_prints_only_its_result(python, small, tmp_path):
    done = python(
        "-c", "import nli_jax.cli; nli_jax.cli.main()", "decompose", small, "-o", tmp_path
    )
    assert (done.stdout, done.stderr) == (f"{tmp_path / 'small'}\n", "")


def test_the_help_and_the_import_load_nothing_heavy(python):
    script = (
        "import sys, nli_jax.cli\n"
        "try: nli_jax.cli.main(['decompose', '--help'])\nexcept SystemExit: pass\n"
        "print([m for m in ('jax', 'mitsuba', 'tensorflow_datasets') if m in sys.modules])\n"
        "nli_jax.decompose, nli_jax.models.MirrorLink, nli_jax.losses, nli_jax.metrics\n"
        "print([m for m in ('mitsuba', 'tensorflow_datasets', 'tensorflow') if m in sys.modules])"
    )
    done = python("-c", script)
    assert "--mask" in done.stdout
    assert done.stdout.splitlines()[-2:] == ["[]", "[]"], done.stderr
