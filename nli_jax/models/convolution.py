"""A convolution layer whose kernel gradient is quick on a CPU. Other back ends keep XLA's own."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

_plain = functools.partial(
    jax.lax.conv_general_dilated,
    window_strides=(1, 1),
    padding="SAME",
    dimension_numbers=("NHWC", "HWIO", "NHWC"),
)


def conv3x3(channels: int, stride: int = 1, **options: Any) -> nn.Conv:
    """One pixel of zeros on every side, as in Torch; at stride 2, SAME would pad only after."""
    if stride == 1:
        options["conv_general_dilated"] = lambda x, kernel, *_, **__: _convolve(x, kernel)
    return nn.Conv(channels, (3, 3), stride, padding=1, **options)


@jax.custom_vjp
def _convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    return _plain(x, kernel)


def _backward(
    inputs: tuple[jax.Array, jax.Array], cotangent: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x, kernel = inputs
    to_input, to_kernel = jax.vjp(_plain, x, kernel)[1](cotangent)
    if x.shape[1] * x.shape[2] >= 16 * 16:  # Below that, an image makes too small a product.
        to_kernel = jax.lax.platform_dependent(
            x,
            cotangent,
            cpu=_kernel_gradient,
            default=lambda x, cotangent: jax.vjp(_plain, x, kernel)[1](cotangent)[1],
        )
    return to_input, to_kernel


_convolve.defvjp(lambda x, kernel: (_plain(x, kernel), (x, kernel)), _backward)


def _kernel_gradient(x: jax.Array, cotangent: jax.Array) -> jax.Array:
    """Three shifts of the input across, times three of the cotangent down, give all nine taps.

    That is one matrix product an image, small enough to stay in the cache.
    """
    _, height, width, inputs = x.shape
    outputs = cotangent.shape[-1]

    def add_image(total: jax.Array, pair: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        wide, tall = (
            jnp.pad(pair[0], ((0, 0), (1, 1), (0, 0))),
            jnp.pad(pair[1], ((1, 1), (0, 0), (0, 0))),
        )
        across = jnp.concatenate([wide[:, j : j + width] for j in range(3)], axis=-1)
        down = jnp.concatenate([tall[2 - i : 2 - i + height] for i in range(3)], axis=-1)
        return total + jnp.einsum("hwc,hwd->cd", across, down), None

    total, _ = jax.lax.scan(
        add_image, jnp.zeros((3 * inputs, 3 * outputs), x.dtype), (x, cotangent)
    )
    return total.reshape(3, inputs, 3, outputs).transpose(2, 0, 1, 3)
