"""The U-Net of `compact`, which the default weights up to version 0.3.0 need.

It has no normalisation, and in a long run most of its deep units die. Train `compact2`.
"""

from collections.abc import Sequence

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp

from nli_jax.models.convolution import Conv, doubled


def _conv(channels: int, stride: int = 1, gain: float = 1.0) -> Conv:
    return Conv(channels, stride, _normal(gain))


def _normal(gain: float) -> nn.initializers.Initializer:
    return nn.initializers.variance_scaling(gain, "fan_in", "normal")


class Residual(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        hidden = nn.relu(_conv(x.shape[-1], gain=2.0)(x))
        return x + _conv(x.shape[-1], gain=0.05)(hidden)


def first_unet(x: jax.Array, mask: jax.Array, channels: Sequence[int]) -> jax.Array:
    x = nn.relu(_conv(channels[0], gain=2.0)(x))
    links = [x + nn.relu(_conv(channels[0])(x))]
    for count in channels[1:]:
        links.append(Residual()(_conv(count, stride=2)(links[-1])))

    x = links.pop()
    cover = einops.reduce(mask, "b (h i) (w j) -> b h w 1", "mean", i=32, j=32)
    total, area = (y.sum(axis=(1, 2), keepdims=True) for y in (nn.relu(x) * cover, cover))
    summary = nn.relu(nn.Dense(x.shape[-1])(total / jnp.maximum(area, 1e-6)))
    x = x + nn.Dense(x.shape[-1])(summary).astype(x.dtype)

    for link in reversed(links):
        x = nn.Dense(link.shape[-1], dtype=x.dtype, kernel_init=_normal(0.5))(x)
        x = Residual()(doubled(x) + link)
    return x
