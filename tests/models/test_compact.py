import functools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nli_jax.inference.model import load_model
from nli_jax.models.compact import _level


@pytest.fixture(scope="module")
def run():
    model = load_model()
    apply = jax.jit(model.network.apply)
    return lambda image, mask: apply(model.variables, image, mask)


def scene(seed):
    rng = np.random.default_rng(seed)
    image = (rng.random((1, 8, 8, 3), np.float32) ** 2).repeat(4, 1).repeat(4, 2)
    return image, (rng.random((1, 32, 32)) < 0.8).astype(np.float32)


@given(st.integers(0, 1000), st.floats(0, 0.95))
def test_a_black_background_hardly_moves_the_level(seed, black):
    image = np.random.default_rng(seed).uniform(0.2, 1, (1, 40, 40)).astype(np.float32)
    mask = np.ones_like(image)
    mask[:, : int(40 * black)] = 0
    masked, unmasked = (_level(image * mask, x, lit=True) for x in (mask, np.ones_like(mask)))
    np.testing.assert_allclose(unmasked, masked, rtol=0.01)


def test_few_of_the_shipped_networks_units_are_idle(photograph):
    model = load_model()
    inputs = (x[None, :96, :96] for x in photograph)
    apply = jax.jit(functools.partial(model.network.apply, capture_intermediates=True))
    blocks = {
        k: v for k, v in apply(model.variables, *inputs)[1]["intermediates"].items() if "Block" in k
    }
    assert len(blocks) == 8
    for name, block in blocks.items():
        # What the second convolution adds varies from pixel to pixel, in many directions.
        (added,) = block["Conv_1"]["__call__"]
        spread = np.linalg.svd(
            (added - added.mean(axis=(1, 2))).reshape(-1, added.shape[-1]), compute_uv=False
        )
        assert spread[4] > 0.05 * spread[0] > 1e-3, name


@given(st.integers(0, 1000))
def test_its_layers_add_up_to_the_image(run, seed):
    image, mask = scene(seed)
    layers = run(image, mask)
    np.testing.assert_allclose(layers.compose(), image * mask[..., None], atol=1e-5)
    assert min(layer.min() for layer in layers) >= 0


@given(st.integers(0, 1000), st.floats(1e-4, 1e4))
def test_neither_exposure_nor_background_changes_the_albedo(run, seed, gain):
    image, mask = scene(seed)
    other = np.where(mask[..., None] > 0, image * np.float32(gain), 7)
    np.testing.assert_allclose(
        run(other, mask).albedo, run(image, mask).albedo, rtol=2e-3, atol=1e-5
    )
