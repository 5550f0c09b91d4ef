import copy
import json
import runpy
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import nli_jax
from nli_jax import InputError
from nli_jax.cli import main
from nli_jax.data.augmentation import as_photographed, compose_batch
from nli_jax.data.pipeline import Cropper, held_out_batches
from nli_jax.inference.model import load_model
from nli_jax.training.config import check_config
from nli_jax.training.loop import train

CONFIGS = Path(__file__).parents[2] / "configs"
SMALL = {
    "data.size": 32,
    "data.objects": 15,
    "data.crop": 32,
    "data.paints": 16,
    "model.width": 0.125,
    "model.size": 32,
    "optimizer.name": "adam",
    "optimizer.learning_rate": 0.01,
    "batch_size": 8,
    "num_steps": 120,
    "checkpoint_every": 100,
}


def read_config(name):
    return runpy.run_path(str(CONFIGS / name))["get_config"]()


@pytest.fixture(scope="module")
def config(tiny_set):
    config = read_config("quickstart.py")
    config.update_from_flattened_dict(SMALL | {"data.dir": str(tiny_set.data_dir_root)})
    return config


@pytest.fixture(scope="module")
def workdir(config, tmp_path_factory):
    """The quickstart, shrunk, on eight devices."""
    workdir = tmp_path_factory.mktemp("run")
    train(config, workdir)
    return workdir


def test_a_run_learns_and_counts_each_held_out_example_once(config, workdir, tiny_set):
    results = json.loads((workdir / "results.json").read_text())
    for layer in ("albedo", "shading"):
        assert results["model"][layer]["mse"] < results["do nothing"][layer]["mse"]
    count = tiny_set.info.splits["test"].num_examples
    assert count % config.batch_size
    (batch,) = held_out_batches([tiny_set], Cropper([tiny_set], 32, 16), count, count)
    image, _, truth = jax.jit(compose_batch, static_argnums=0)(as_photographed, batch)
    expected = nli_jax.metrics.mse(image, truth.albedo, truth.mask).mean()
    assert results["do nothing"]["albedo"]["mse"] == pytest.approx(float(expected), rel=1e-3)


def test_a_run_leaves_checkpoints_curves_and_pictures(workdir):
    assert sorted(path.name for path in (workdir / "checkpoints").iterdir()) == ["100", "120"]
    (events,) = workdir.glob("events.out.tfevents.*")
    for tag in (b"loss/total", b"model/albedo_mse", b"held_out", b"PNG"):
        assert tag in events.read_bytes()


def test_a_resumed_run_ends_on_the_same_weights(config, workdir, tmp_path):
    shutil.copytree(workdir / "checkpoints" / "100", tmp_path / "checkpoints" / "100")
    saved = (tmp_path / "checkpoints" / "100").stat().st_mtime_ns
    unscored = copy.deepcopy(config)
    unscored.eval_examples = 0
    train(unscored, tmp_path)
    assert (tmp_path / "checkpoints" / "100").stat().st_mtime_ns == saved
    np.testing.assert_equal(
        *(jax.device_get(load_model(path).variables) for path in (tmp_path, workdir))
    )


def test_the_command_takes_the_run_up_on_other_devices(python, config, workdir, tmp_path):
    shutil.copytree(workdir / "checkpoints", tmp_path / "checkpoints")
    changes = SMALL | {"data.dir": config.data.dir, "num_steps": 122}
    flags = [f"--config.{key}={value}" for key, value in changes.items()]
    done = python(
        "-m", "nli_jax.main", "--config=configs/quickstart.py", f"--workdir={tmp_path}", *flags
    )
    assert done.returncode == 0, done.stderr
    assert "120/122" in done.stderr
    assert "do nothing" in done.stdout
    assert (tmp_path / "checkpoints" / "122").is_dir()


def test_a_workdir_and_its_export_work_as_models(workdir, photograph, tmp_path):
    main(["export", str(workdir), "-o", str(tmp_path / "small.safetensors")])
    run, exported, default = (
        nli_jax.decompose(*photograph, m)
        for m in (workdir, tmp_path / "small.safetensors", "default")
    )
    np.testing.assert_allclose(run.compose(), photograph[0], atol=1e-5)
    np.testing.assert_allclose(exported.albedo, run.albedo, atol=0.01)
    assert np.abs(default.albedo - run.albedo).max() > 0.05


def test_fine_tuning_starts_from_the_given_model(config, workdir, tmp_path):
    tuning = copy.deepcopy(config)
    tuning.update_from_flattened_dict(
        {
            "init_from": str(workdir),
            "model.width": 1.0,
            "num_steps": 1,
            "eval_examples": 0,
            "optimizer.learning_rate": 1e-4,
        }
    )
    train(tuning, tmp_path)
    changes = jax.tree.map(
        lambda a, b: np.abs(a - b).max(), *(load_model(p).variables for p in (tmp_path, workdir))
    )
    assert 0 < max(jax.tree.leaves(changes)) < 2e-4


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("batch_size", 4, "cannot be shared among 8 devices"),
        ("model.width", 0.25, "holds a run whose model.width is 0.125"),
        ("model.name", "unet", "unknown network"),
        ("data.crop", 30, "multiple of 32"),
        ("loss", "l1", "loss must be one of"),
    ],
)
def test_a_setting_that_cannot_work_is_named(config, workdir, key, value, message):
    wrong = copy.deepcopy(config)
    wrong.update_from_flattened_dict({key: value})
    with pytest.raises(InputError, match=message):
        train(wrong, workdir)


def test_every_config_is_valid_and_shapenets_is_the_papers():
    configs = {path.stem: read_config(path.name) for path in CONFIGS.glob("*.py")}
    for config in configs.values():
        check_config(config)
    paper = configs["shapenet"]
    assert (paper.model.name, paper.loss, paper.optimizer.name) == (
        "mirror_link",
        "paper",
        "adadelta",
    )
    assert (paper.batch_size, paper.num_steps, paper.data.crop) == (4, 450_000, 256)


def test_without_shapenet_the_recipe_says_how_to_get_it(python, tmp_path):
    places = (f"--config.data.dir={tmp_path}", f"--workdir={tmp_path / 'run'}")
    done = python("-m", "nli_jax.main", "--config=configs/shapenet.py", *places)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "huggingface.co/datasets/ShapeNet" in line
    assert "configs/quickstart.py" in line
    assert not (tmp_path / "run").exists()
