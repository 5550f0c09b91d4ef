import copy
import json
import os
import shutil

import grain
import jax
import numpy as np
import pytest

import nli_jax
from nli_jax import InputError
from nli_jax.cli import main
from nli_jax.data import pipeline
from nli_jax.data.augmentation import as_rendered, compose_batch
from nli_jax.data.cropping import Cropper
from nli_jax.data.pipeline import Share, held_out_batches
from nli_jax.inference.model import load_model
from nli_jax.training import loop
from nli_jax.training.config import check_config
from nli_jax.training.curves import read_curves
from nli_jax.training.loop import train
from tests.training.runs import CONFIGS, changed, command, read_config


def test_a_run_learns_and_counts_each_held_out_example_once(config, workdir, tiny_set):
    results = json.loads((workdir / "results.json").read_text())
    for layer in ("albedo", "shading"):
        assert results["model"][layer]["mse"] < results["do nothing"][layer]["mse"]
    count = tiny_set.info.splits["test"].num_examples
    assert count % config.batch_size
    (batch,) = held_out_batches([tiny_set], Cropper([tiny_set], 32, 0), Share(count), count)
    image, _, truth = jax.jit(compose_batch, static_argnums=0)(as_rendered, batch)
    expected = nli_jax.metrics.mse(image, truth.albedo, truth.mask).mean()
    assert results["do nothing"]["albedo"]["mse"] == pytest.approx(float(expected), rel=1e-3)


def test_a_run_learns_from_resident_examples_without_reading_more(config, tmp_path, monkeypatch):
    read, crop = [], Cropper.__call__
    monkeypatch.setattr(loop, "on_cpu", lambda: False)
    monkeypatch.setattr(Cropper, "__call__", lambda *a, **k: read.append(1) or crop(*a, **k))
    monkeypatch.setattr(pipeline, "_READING", grain.ReadOptions(0, 0))  # Nothing is read ahead.
    train(changed(config, eval_examples=0, **{"data.resident": 40}), tmp_path)
    losses = read_curves(tmp_path)["loss/total"]
    assert losses[120] < 0.9 * losses[50]
    assert len(read) == 64


def test_a_run_leaves_checkpoints_curves_and_pictures(workdir):
    assert sorted(path.name for path in (workdir / "checkpoints").iterdir()) == ["100", "120"]
    curves = read_curves(workdir)
    assert curves["loss/total"][120] < curves["loss/total"][50]
    assert curves["model/albedo_mse"].keys() == {120}
    (events,) = workdir.glob("events.out.tfevents.*")
    assert b"PNG" in events.read_bytes()


def test_the_command_takes_a_run_from_eight_devices_to_one_and_back(
    python, config, workdir, tmp_path
):
    shutil.copytree(workdir / "checkpoints/100", tmp_path / "checkpoints/100")
    one = os.environ | {"JAX_NUM_CPU_DEVICES": "1"}
    done = python(*command(config, tmp_path, num_steps=102), env=one)
    assert done.returncode == 0, done.stderr
    assert "100/102" in done.stderr
    assert "do nothing" in done.stdout
    train(changed(config, eval_examples=0), tmp_path)
    assert {path.name for path in tmp_path.glob("checkpoints/*")} == {"100", "102", "120"}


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
            "tuned_size": 64,
            "data.compose": "photo",
            "data.paints": 4,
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
    assert load_model(tmp_path).settings == {**load_model(workdir).settings, "size": 64}


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("batch_size", 4, "cannot be shared among 8 devices"),
        ("model.width", 0.25, "holds a run whose model.width is 0.125"),
        ("accumulate", 2, "8 devices in 2 parts: pass --config.batch_size=16"),
        ("seed", 1, "holds a run whose seed is 0"),
        ("model.name", "lightness_cnn", "needs the ranking loss"),
        ("data.dir", "gs://bucket", "is an address"),
        ("model.name", "unet", "unknown network"),
        ("data.crop", 30, "multiple of 32"),
        ("tuned_size", 100, "multiple of 32"),
        ("data.resident", -1, "must be at least 0"),
        ("loss", "l1", "loss must be one of"),
    ],
)
def test_a_setting_that_cannot_work_is_named(config, workdir, key, value, message):
    wrong = copy.deepcopy(config)
    wrong.update_from_flattened_dict({key: value})
    with pytest.raises(InputError, match=message):
        train(wrong, workdir)


def test_the_ranking_loss_refuses_resident_examples():
    with pytest.raises(InputError, match="resident is for layers"):
        check_config(changed(read_config("iiw_albedo.py", "simulated"), **{"data.resident": 8}))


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


def test_a_mistyped_key_is_named(python):
    done = python("-m", "nli_jax.main", "--config=configs/quickstart.py", "--config.num_step=3")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "num_step" in line and "num_steps" in line


def test_a_chance_given_as_a_percentage_is_named():
    config = changed(read_config("default.py"), **{"data.chances.jpeg": 25.0})
    with pytest.raises(InputError, match=r"data\.chances\.jpeg must be from 0 to 1"):
        check_config(config)
