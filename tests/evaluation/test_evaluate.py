import csv
import json
import re
import shutil

import numpy as np
import pytest

from nli_jax import Layers, metrics
from nli_jax.cli import main
from nli_jax.data import mit
from nli_jax.evaluation import results
from nli_jax.evaluation.gallery import KEPT, Gallery, Plate
from nli_jax.evaluation.scores import COLUMNS, score_image
from nli_jax.imaging.writing import write_images
from tests.scenes import write_mit

NAME = "+<b>a|b_&"


def evaluate(*arguments):
    main(["evaluate", *map(str, arguments)])


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    return write_mit(tmp_path_factory.mktemp("mit"))


@pytest.fixture
def truth(download, tmp_path):
    """The true layers as a method's outputs, but for a poor albedo on the pear."""
    for folder in mit.find_objects(download, "test"):
        layers = mit.read_truth(folder)
        albedo = layers.albedo[::-1] if folder.name == "pear" else layers.albedo
        images = {
            "albedo.png": albedo * 3,
            "shading.exr": layers.shading / 3,
            "specular.tif": layers.specular,
        }
        write_images(tmp_path / "truth" / folder.name, images)
    return tmp_path / "truth"


def test_every_kind_of_method_gets_a_row_in_every_file(download, truth, tmp_path):
    methods = "--outputs", f"{NAME}={truth}", "--model", "default", "--baseline", "grey-retinex"
    evaluate("mit", "--data", download, *methods, "-o", out := tmp_path / "out")
    scores = json.loads((out / "results.json").read_text())
    assert list(scores) == ["default", NAME, "grey Retinex", "do nothing"]
    assert scores[NAME]["shading"]["mse"] < 1e-8 < scores[NAME]["albedo"]["mse"]
    assert scores[NAME]["specular"]["plain_ratio"] < 1e-5

    rows = [
        r
        for r in csv.DictReader((out / "images.csv").read_text().splitlines())
        if r["method"] == f"'{NAME}"
    ]
    assert [row["image"] for row in rows if float(row["albedo/mse"]) > 1e-6] == ["pear"]
    assert np.mean([float(row["albedo/mse"]) for row in rows]) == pytest.approx(
        scores[NAME]["albedo"]["mse"], rel=1e-4
    )
    assert r"| +\<b\>a\|b\_\& " in (out / "results.md").read_text()
    assert r"{+$<$b$>$a$|$b\_\&} &" in (out / "results.tex").read_text()
    page = (out / "report.html").read_text()
    assert "<b>" not in page and "SIRFS (quoted)" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))


def test_the_worst_case_comes_first(download, truth, tmp_path):
    evaluate("mit", "--data", download, "--outputs", truth, "-o", tmp_path)
    assert re.search(r"<h3>(\w+)", (tmp_path / "report.html").read_text())[1] == "pear"


@pytest.mark.parametrize("lost", ["albedo.png", "specular.tif"])
def test_a_missing_prediction_is_an_error(download, truth, tmp_path, lost):
    (truth / "sun" / lost).unlink()
    with pytest.raises(SystemExit, match=r"for 1 of 10 images: the first would be sun/"):
        evaluate("mit", "--data", download, "--outputs", truth, "-o", tmp_path)
    assert not (tmp_path / "results.json").exists()


def test_linear_files_that_would_be_read_as_srgb_are_noticed(download, tmp_path):
    folder = shutil.copytree(download / "MIT-intrinsic/data", tmp_path / "linear")
    with pytest.raises(SystemExit, match="--linear-outputs"):
        evaluate("mit", "--data", download, "--outputs", folder, "-o", tmp_path)
    evaluate("mit", "--data", download, "--linear-outputs", f"x={folder}", "-o", tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["x"]["albedo"]["mse"] < 1e-9


def test_saved_inputs_that_another_program_decomposes_score_like_the_model(tiny_set, tmp_path):
    data = "rendered", "--data", tiny_set.data_dir
    evaluate(*data, "--save-inputs", "exr", "-o", tmp_path)
    main(["decompose", str(tmp_path / "inputs"), "--format", "exr", "-o", str(tmp_path / "theirs")])
    evaluate(
        *data, "--model", "default", "--outputs", f"theirs={tmp_path / 'theirs'}", "-o", tmp_path
    )
    scores = json.loads((tmp_path / "results.json").read_text())
    assert scores["theirs"]["shading"] == pytest.approx(scores["default"]["shading"], rel=1e-3)


def test_photographs_with_no_truth_get_only_pictures(example, tmp_path):
    evaluate(
        "photos",
        "--data",
        example,
        "--model",
        "default",
        "--baseline",
        "colour-retinex",
        "-o",
        tmp_path,
    )
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert (tmp_path / "report.html").read_text().count("<img") == 7


def test_padding_changes_no_score():
    rng = np.random.default_rng(0)
    mask = np.float32(rng.random((45, 53)) > 0.2)
    found, truth = (Layers(*rng.random((3, 45, 53, 3), np.float32), mask) for _ in range(2))
    errors = dict(zip(COLUMNS, score_image(found, truth), strict=True))
    for name in ("mse", "lmse", "dssim"):
        expected = getattr(metrics, name)(found.shading, truth.shading, mask)
        assert errors[f"shading/{name}"] == pytest.approx(float(expected), rel=1e-4)


def test_an_interval_resamples_objects_and_not_their_images():
    values = np.random.default_rng(0).normal(5, 1, 100)
    images = [results.Tested("", str(i), "") for i in range(100) for _ in range(9)]
    found = results.Results(images, {"m": values.repeat(9)[:, None]}, ["a/b"]).estimates()["m"][
        "a/b"
    ]
    assert found.value == pytest.approx(values.mean())
    assert np.ptp(found.interval) == pytest.approx(2 * 1.96 * values.std() / 10, rel=0.1)


def test_the_gallery_keeps_only_the_worst():
    gallery = Gallery()
    for badness in np.random.default_rng(0).permutation(500):
        gallery.offer(badness, lambda badness=badness: Plate(badness, {}))
    assert [plate.caption for plate in gallery.plates()] == list(range(499, 499 - KEPT, -1))
