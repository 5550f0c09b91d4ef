import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nli_jax.inference.model import load_model
from nli_jax.models import Compact


@pytest.fixture(scope="module")
def run():
    model = load_model()
    apply = jax.jit(Compact(model.settings["width"]).apply)
    return lambda image, mask: apply(model.variables, image, mask)


def scene(seed):
    rng = np.random.default_rng(seed)
    image = (rng.random((1, 8, 8, 3), np.float32) ** 2).repeat(4, 1).repeat(4, 2)
    return image, (rng.random((1, 32, 32)) < 0.8).astype(np.float32)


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
