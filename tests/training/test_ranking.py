import jax
import numpy as np
import pytest

import nli_jax
from nli_jax import InputError
from nli_jax.cli import main
from nli_jax.data.simulation import Scene, simulate
from nli_jax.inference.model import load_model
from nli_jax.models.resnet import ResNet18
from nli_jax.training.loop import train
from nli_jax.training.ranking_task import imagenet_params
from tests.training.runs import changed, read_config


def scene(seed):
    """Tiles of two paints, under a light that falls off downwards."""
    albedo = np.random.default_rng(seed).choice([0.2, 0.6], (2, 2, 1)).repeat(16, 0).repeat(16, 1)
    albedo = albedo.repeat(3, 2)
    return Scene(
        albedo * np.geomspace(1, 0.2, 32)[:, None, None], albedo, np.ones((32, 32), bool), "tiles"
    )


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    root = tmp_path_factory.mktemp("judged")
    scenes = [lambda seed=seed: scene(seed) for seed in range(15)]
    simulate(scenes[:12], scenes[12:], root)
    data = {"data.manual_dir": str(root), "data.dir": str(root / "tfds"), "data.crop": 32}
    return data | {"num_steps": 40, "log_every": 10, "optimizer.learning_rate": 5e-3}


@pytest.mark.parametrize("features", ["hsc", "cnn"])
def test_a_lightness_model_learns_and_works_as_a_model(small, tmp_path, features):
    config = changed(
        read_config("lightness.py", f"{features},simulated"), **small, **{"model.width": 1 / 16}
    )
    results = train(config, tmp_path)
    assert results["model"]["albedo"]["whdr"] < 0.7 * results["plain intensity"]["albedo"]["whdr"]
    main(["export", str(tmp_path), "-o", str(exported := tmp_path / "model.safetensors")])
    image = np.float32(scene(99).image[:31])
    found = nli_jax.lightness(image, model=tmp_path)
    assert found.shape == (31, 32)
    np.testing.assert_allclose(nli_jax.lightness(image / 2, model=exported), found, rtol=0.02)
    with pytest.raises(InputError, match="gives lightness, not layers"):
        nli_jax.decompose(image, model=exported)


def test_judgements_fine_tune_a_decompositions_albedo(small, workdir, tmp_path):
    results = train(
        changed(
            read_config("iiw_albedo.py", "simulated"),
            **small,
            init_from=str(workdir),
        ),
        tmp_path,
    )
    assert results["model"]["albedo"]["whdr"] < 0.7 * results["plain intensity"]["albedo"]["whdr"]
    assert load_model(tmp_path).gives_layers


def test_the_resnet_port_gives_timms_features():
    pytest.importorskip("huggingface_hub")
    image = np.random.default_rng(0).random((1, 64, 96, 3), np.float32)
    maps = jax.jit(ResNet18().apply)({"params": imagenet_params()}, image)
    # Each map's mean and the mean of its top-left quarter, from timm's own model in PyTorch.
    expected = [
        (1.700147, 1.699941),
        (2.857954, 2.881288),
        (1.318756, 1.343039),
        (0.992982, 0.998386),
        (0.074241, 0.035825),
    ]
    found = [(x.mean(), x[:, : x.shape[1] // 2, : x.shape[2] // 2].mean()) for x in maps]
    np.testing.assert_allclose(found, expected, rtol=1e-3)
