import json

import jax
import numpy as np
import pytest

from nli_jax import InputError
from nli_jax.experiments import runs
from nli_jax.experiments.paper import run_experiment
from nli_jax.inference.model import load_model
from nli_jax.rendering import kitchen
from nli_jax.training.config import check_config
from tests.scenes import write_mit, write_shapenet
from tests.training.runs import changed, read_config


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    root = tmp_path_factory.mktemp("paper")
    manual = str(write_mit(write_shapenet(root / "manual")))
    data = {"sets": ("shapenet_intrinsics/all",), "manual_dir": manual, "dir": str(root / "tfds")}
    data |= {"size": 32, "crop": 32, "views": 1, "test_views": 1}
    return {f"data.{key}": value for key, value in data.items()} | {
        "model.width": 1 / 16,
        "model.size": 32,
        "num_steps": 2,
        "experiment.decoder_steps": 2,
        "experiment.mit": manual,
        "experiment.categories": ("car", "chair"),
    }


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def tuned(settings, workdir):
    config = changed(read_config("table4.py", "small"), **settings)
    return runs.Runs(config, workdir).decoder_tuned("car", "car")


def test_a_frozen_encoder_keeps_its_weights_and_statistics(tuned, workdir):
    before, after = (load_model(x).variables for x in (workdir / "mirror_link-car", tuned))
    for collection in ("params", "batch_stats"):
        for name, block in before[collection].items():
            same = jax.tree.all(jax.tree.map(np.array_equal, block, after[collection][name]))
            assert same == name.startswith("encoder"), name


def test_a_finished_run_is_kept_and_another_is_refused(settings, tuned, workdir, monkeypatch):
    monkeypatch.setattr(runs, "train", lambda *_: pytest.fail("it trained again"))
    config = changed(read_config("table4.py", "small"), **settings)
    assert runs.Runs(config, workdir).decoder_tuned("car", "car") == tuned
    with pytest.raises(InputError, match="num_steps is 2, not 3"):
        runs.Runs(changed(config, num_steps=3), workdir).mirror_link("car")


@pytest.mark.parametrize(
    ("name", "asked", "row"),
    [
        ("table1", "mirror_link mirror_link-seed1 mirror_link-seed2 direct_intrinsics", "DI*"),
        ("table2", "mirror_link mirror_link-genmit", "Mirror-Link, fine-tuned"),
        ("table3", "mirror_link mirror_link-car mirror_link-chair", "chair"),
        (
            "table4",
            "mirror_link-car mirror_link-car-chair mirror_link-chair mirror_link-chair-car",
            "car, then chair",
        ),
        ("ablations", "mirror_link independent shared_encoder skip3 skip0", "skip0"),
        ("scene", "mirror_link direct_intrinsics", "Mirror-Link"),
    ],
)
def test_each_experiment_asks_for_its_runs_and_scores_them(
    settings, tuned, tmp_path, monkeypatch, name, asked, row
):
    trained = {}

    def train(config, workdir):
        check_config(config)
        trained[workdir.name] = config
        if not workdir.exists():
            workdir.symlink_to(tuned)

    monkeypatch.setattr(runs, "train", train)
    monkeypatch.setattr(runs, "is_finished", lambda *_: False)
    monkeypatch.setattr(kitchen, "VIEWS", 1)
    run_experiment(changed(read_config(f"{name}.py", "small"), **settings), tmp_path)
    assert set(trained) == set(asked.split())
    assert len({str(config) for config in trained.values()}) == len(trained)
    table = json.loads((tmp_path / "tables" / name / "tables.json").read_text())[0]
    assert any(key.endswith("(quoted)") for key in table["rows"])
    assert 0 < next(iter(table["rows"][row].values()))["value"] < 1


def test_the_kitchens_layers_give_its_picture():
    image, truth = kitchen.photograph("red pepper", 1, 48)
    inside = truth.mask > 0
    assert 0.03 < inside.mean() < 0.6
    np.testing.assert_allclose(truth.compose()[inside], image[inside], rtol=1e-3, atol=1e-4)
    assert truth.specular[inside].max() > 0.05 and image[~inside].std() > 0.02
