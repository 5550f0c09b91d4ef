import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from nli_jax.models.convolution import Conv, doubled, upsample


@pytest.mark.parametrize(
    ("stride", "fine", "coarse"),
    [
        (1, (3, 16, 24, 5), None),
        (1, (1, 2, 2, 20), None),
        (1, (2, 16, 32, 30), None),
        (2, (2, 16, 24, 5), None),
        (2, (2, 2, 4, 3), None),
        (1, (2, 2, 4, 2), (2, 1, 2, 3)),
        (1, None, (2, 5, 6, 3)),
    ],
)
def test_it_and_its_gradients_are_those_of_a_plain_convolution(stride, fine, coarse):
    rng = np.random.default_rng(0)
    x, small = (shape and rng.normal(size=shape).astype(np.float32) for shape in (fine, coarse))
    inputs = sum(shape[-1] for shape in (fine, coarse) if shape)
    outputs = max(4, inputs - 1)
    variables = {
        "params": {
            "kernel": np.float32(rng.normal(size=(3, 3, inputs, outputs))),
            "bias": np.ones(outputs, "f4"),
        }
    }

    def plain(variables, x, small):
        parts = ([] if small is None else [upsample(small)]) + ([] if x is None else [x])
        return nn.Conv(outputs, (3, 3), stride, padding=1).apply(
            variables, jnp.concatenate(parts, -1)
        )

    def results(layer):
        both = jax.value_and_grad(lambda *inputs: (layer(*inputs) ** 3).sum(), (0, 1, 2))
        return jax.tree.leaves(jax.jit(both)(variables, x, small))

    for found, expected in zip(results(Conv(outputs, stride).apply), results(plain), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())


def test_upsampling_aligns_the_corners():
    x = np.random.default_rng(0).random((1, 3, 5, 2), np.float32)
    np.testing.assert_allclose(
        jax.jit(upsample)(x), ndimage.zoom(x, (1, 2, 2, 1), order=1, mode="nearest"), atol=1e-6
    )


@pytest.mark.parametrize("shape", [(2, 1, 1, 3), (1, 5, 8, 2)])
def test_doubling_is_bilinear_resizing(shape):
    x = np.random.default_rng(0).random(shape, np.float32)
    expected = jax.image.resize(x, np.multiply(shape, (1, 2, 2, 1)), "bilinear")
    np.testing.assert_allclose(jax.jit(doubled)(x), expected, atol=1e-6)
