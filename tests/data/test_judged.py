import json

import numpy as np
import pytest

from nli_jax import InputError
from nli_jax.cli import main
from nli_jax.data import iiw, mit, sets
from nli_jax.data.judged import PairCropper
from nli_jax.data.simulation import Scene, simulate
from nli_jax.metrics import whdr
from tests.scenes import IIW_IDS, write_iiw, write_mit


@pytest.fixture
def download(tmp_path):
    return write_iiw(tmp_path / "download")


def test_the_builder_splits_by_ids_as_strings_and_drops_what_does_not_count(download, tmp_path):
    builder = sets.prepare("iiw", tmp_path, download)
    train, test = (list(builder.as_data_source(split)) for split in ("train", "test"))
    assert [record["id"].decode() for record in test] == ["100010", "30"]
    assert len(train) == len(IIW_IDS) - 2
    assert (test[0]["order"].tolist(), test[0]["weight"].tolist()) == ([-1, 0], [1.5, 0.5])
    assert test[0]["image"][0, [0, -1], 0].tolist() == [60, 140]
    for size, seed in np.ndindex(2, 8):
        image, pairs, _ = PairCropper(40 + 24 * size)(test[0], np.random.default_rng(seed))
        values = image[pairs.points[..., 0], pairs.points[..., 1], 0][pairs.weight > 0]
        assert {*map(tuple, values.tolist())} <= {(60, 140), (60, 75)}
        assert len(values) == 2 or not size
    assert not PairCropper(32)(train[-1], np.random.default_rng(0)).pairs.weight.any()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("11.png", None, "lacks 11.png"),
        ("11.json", None, "lacks 11.json"),
        ("11.json", "{", "11.json is truncated"),
    ],
)
def test_a_broken_download_is_named(download, tmp_path, name, content, cause):
    path = download / "iiw-dataset/data" / name
    path.write_text(content) if content else path.unlink()
    with pytest.raises(InputError, match=cause):
        sets.prepare("iiw", tmp_path, download)


def test_simulated_judgements_agree_with_the_true_albedo_and_not_with_the_image(tmp_path):
    albedo = (
        np.random.default_rng(0)
        .choice([0.2, 0.6], (4, 4, 1))
        .repeat(24, 0)
        .repeat(24, 1)
        .repeat(3, 2)
    )
    scene = Scene(
        albedo * np.geomspace(0.05, 1, 96)[:, None], albedo, np.ones((96, 96), bool), "tiles"
    )
    assert simulate([lambda: scene] * 4, [lambda: scene], tmp_path) == 5
    file = json.loads(min(tmp_path.glob("data/*.json")).read_text())
    assert {each["darker"] for each in file["intrinsic_comparisons"]} == {"1", "2", "E"}
    assert whdr(albedo, file) == 0 and whdr(scene.image, file) > 0.3
    with pytest.raises(InputError, match="are simulated"):
        sets.prepare("iiw", tmp_path / "tfds", tmp_path)
    with pytest.raises(InputError, match="exists already"):
        simulate([lambda: scene] * 4, [lambda: scene], tmp_path)


def test_simulated_test_pictures_are_of_held_out_objects(tmp_path):
    (write_mit(tmp_path / "mit") / "MIT-intrinsic/data/cup2/light01.png").unlink()
    main(["simulate", "mit", "--data", str(tmp_path / "mit"), "-o", str(tmp_path / "out")])
    for split, paths in iiw.find_photographs(tmp_path / "out").items():
        assert {iiw.read_judged(path).subject for path in paths} == set(mit.SPLITS[split])
