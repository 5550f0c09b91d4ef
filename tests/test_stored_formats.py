"""What a released version wrote must still open. `stored/` has a small sample of each format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from ml_collections import ConfigDict

import nli_jax
from nli_jax.data import sets
from nli_jax.inference.checkpoint import read_config
from nli_jax.inference.model import load_model
from nli_jax.rendering.tracer import Render
from nli_jax.training.checkpoints import Checkpoints
from nli_jax.training.state import build_optimizer

STORED = Path(__file__).parent / "stored" / "v1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture(scope="module")
def render():
    builder = sets.prepare(
        "procedural_intrinsics/quickstart", STORED / "data", size=32, views=1, objects=3
    )
    record = builder.as_data_source("train")[0]
    return Render(*(record[name].astype(np.float32) for name in Render._fields))


def test_a_built_data_set_opens(render):
    assert [x.mean() for x in render] == pytest.approx(EXPECTED["record"], rel=1e-4)


@pytest.mark.parametrize(
    ("name", "key"),
    [("run", "layers"), ("weights.safetensors", "layers"), ("compact2.safetensors", "compact2")],
)
def test_a_model_gives_the_layers_that_it_gave(render, name, key):
    layers = load_model(STORED / name).predict(render.image(), render.mask)
    assert [x[render.mask == 1].std() for x in layers[:3]] == pytest.approx(EXPECTED[key], rel=5e-3)


def test_a_run_resumes_with_its_optimiser(tmp_path):
    workdir = shutil.copytree(STORED / "run", tmp_path / "run")
    config = ConfigDict(read_config(workdir / "checkpoints/20"))
    step, state = Checkpoints(workdir, config).resume(build_optimizer(config.optimizer, 40))
    assert step == state.optimizer[1][0].count == 20


def test_built_judgements_open_and_a_lightness_model_gives_the_map_that_it_gave():
    record = sets.prepare("iiw", STORED / "data").as_data_source("test")[0]
    assert record["order"].tolist() == [-1, 0]
    found = nli_jax.lightness(record["image"], model=STORED / "lightness.safetensors")
    assert [found.mean(), found.std()] == pytest.approx(EXPECTED["lightness"], rel=5e-3)
