import flax.linen as nn
import jax
import numpy as np
import pytest

from nli_jax.models.convolution import conv3x3


@pytest.mark.parametrize("shape", [(3, 16, 24, 5), (1, 4, 4, 2)])
def test_its_gradients_are_those_of_a_plain_convolution(shape):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    plain = nn.Conv(4, (3, 3), padding=1)
    variables = plain.init(jax.random.key(0), x)

    def gradients(layer):
        return jax.jit(jax.grad(lambda v, x: (layer.apply(v, x) ** 3).sum(), (0, 1)))(variables, x)

    for found, expected in zip(
        *(jax.tree.leaves(gradients(m)) for m in (conv3x3(4), plain)), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(("platform", "loops"), [("cpu", True), ("cuda", False), ("tpu", False)])
def test_only_a_cpu_gets_the_rewritten_gradient(platform, loops):
    layer, x = conv3x3(4), np.ones((2, 16, 16, 3), np.float32)
    gradient = jax.jit(jax.grad(lambda v: layer.apply(v, x).sum()))
    exported = jax.export.export(gradient, platforms=[platform])(layer.init(jax.random.key(0), x))
    assert ("stablehlo.while" in exported.mlir_module()) == loops
