"""The real `tfds build`, and the paper's recipe on what it builds."""

import importlib.util
import json
from pathlib import Path

import pytest

from nli_jax.data import sets
from tests.scenes import write_iiw, write_mit, write_shapenet

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("tensorflow"), reason="no `tfds` extra"
)
TFDS = ("-m", "tensorflow_datasets.scripts.cli.main", "build")


def test_every_builder_builds_and_the_papers_recipe_trains(python, tmp_path):
    manual = write_iiw(write_mit(write_shapenet(tmp_path / "manual")))
    places = (f"--manual_dir={manual}", f"--data_dir={tmp_path / 'tfds'}")
    for arguments in (
        (
            "datasets/shapenet_intrinsics",
            "datasets/mit_intrinsics",
            "datasets/genmit",
            "datasets/iiw",
        ),
        (
            "datasets/mesh_intrinsics",
            "datasets/procedural_intrinsics",
            "--config=photo",
            "--max_examples_per_split=2",
        ),
    ):
        done = python(*TFDS, *arguments, *places)
        assert done.returncode == 0, done.stderr[-3000:]
    built = {
        path.relative_to(tmp_path / "tfds").parts[0] for path in tmp_path.rglob("dataset_info.json")
    }
    assert (
        built | {"iiw_simulated"}
        == set(sets.BUILDERS)
        == {path.name for path in Path("datasets").iterdir()}
    )
    assert (
        len(sets.prepare("mesh_intrinsics/photo", tmp_path / "tfds").as_data_source("train")) == 2
    )

    changes = (
        f"--config.data.dir={tmp_path / 'tfds'}",
        "--config.num_steps=1",
        "--config.model.width=0.125",
        f"--workdir={tmp_path / 'run'}",
    )
    done = python("-m", "nli_jax.main", "--config=configs/shapenet.py", *changes)
    assert done.returncode == 0, done.stderr[-3000:]
    assert (tmp_path / "run/checkpoints/1").is_dir()
    assert (
        0 < json.loads((tmp_path / "run/results.json").read_text())["model"]["shading"]["mse"] < 10
    )
