"""The default model: a small descendant of Mirror-Link that trains on two cores.

It predicts how to divide the image, not the layers themselves. So they add up to the input, their
detail comes from the image, and no convolution has to run at full resolution.
"""

import functools
from typing import Any

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp

from nli_jax.imaging.layers import Layers
from nli_jax.models.convolution import Conv, doubled, settled

CHANNELS = (32, 64, 96, 128, 160)
"""At 1/2, 1/4, ... 1/32 of the image's size."""

_BLACK = 0.004
"""Added before a logarithm, as a share of the image's mean."""


def _conv(channels: int, stride: int = 1, gain: float = 1.0) -> Conv:
    return Conv(channels, stride, _normal(gain))


def _normal(gain: float) -> nn.initializers.Initializer:
    return nn.initializers.variance_scaling(gain, "fan_in", "normal")


class Residual(nn.Module):
    """Starts close to the identity, which lets the network train with no normalisation."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        hidden = nn.relu(_conv(x.shape[-1], gain=2.0)(x))
        return x + _conv(x.shape[-1], gain=0.05)(hidden)


class Compact(nn.Module):
    """A U-Net with additive mirror links. `width` multiplies its channels."""

    width: float = 1.0
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, images: jax.Array, mask: jax.Array | None = None, train: bool = False
    ) -> Layers:
        """images: [B, H, W, 3], linear, H and W multiples of 32. mask: [B, H, W], 0 or 1.

        Nothing outside the mask is looked at, and the exposure does not matter.
        """
        mask = jnp.ones(images.shape[:-1]) if mask is None else mask
        # Channels come first here: a last axis of three is too short to vectorise.
        rgb = settled(jnp.moveaxis(images, -1, 0) * mask)
        area = jnp.maximum(mask.sum(axis=(1, 2), keepdims=True), 1e-6)
        level = jnp.maximum(_grey(rgb).sum(axis=(1, 2), keepdims=True) / area, 1e-20)
        relative = rgb / level
        chroma = (relative + _BLACK) / (_grey(relative) + _BLACK) - 1
        features = jnp.concatenate([jnp.log(relative + _BLACK) * mask, 2 * chroma, mask[None]])

        gloss, tint, slope, offset = jnp.split(self._unet(settled(features), mask), [1, 4, 7])

        # A white highlight can be no brighter than the darkest channel; the tint allows for others.
        darkest = functools.reduce(jnp.minimum, relative)
        specular = nn.sigmoid(2 * gloss - 3) * darkest * jnp.exp(jnp.tanh(0.3 * tint))
        specular = jnp.minimum(specular, 0.99 * relative)
        diffuse = relative - specular
        # A mix of the log channels can cancel an edge between two paints and keep the relief.
        detail = 3 * _grey((0.2 + 0.3 * slope) * jnp.log(diffuse + _BLACK))
        shading = jnp.exp(jnp.clip(settled(detail + 0.8 * _grey(offset)) + 0.2 * offset, -7, 7))
        layers = 0.5 * diffuse / shading, 2 * shading * level, specular * level
        return Layers._make([*(jnp.moveaxis(x, 0, -1) for x in settled(layers)), mask])

    def _unet(self, features: jax.Array, mask: jax.Array) -> jax.Array:
        """From seven planes, [7, B, H, W], to ten."""
        channels = [max(4, round(count * self.width)) for count in CHANNELS]
        x = einops.rearrange(
            features.astype(self.dtype), "c b (h i) (w j) -> b h w (i j c)", i=2, j=2
        )
        x = nn.relu(_conv(channels[0], gain=2.0)(x))
        links = [x + nn.relu(_conv(channels[0])(x))]
        for count in channels[1:]:
            links.append(Residual()(_conv(count, stride=2)(links[-1])))

        x = links.pop()
        cover = einops.reduce(mask, "b (h i) (w j) -> b h w 1", "mean", i=32, j=32)
        summary = nn.relu(nn.Dense(x.shape[-1])(_masked_mean(nn.relu(x), cover)))
        x = x + nn.Dense(x.shape[-1])(summary).astype(x.dtype)

        for link in reversed(links):
            x = nn.Dense(link.shape[-1], dtype=x.dtype, kernel_init=_normal(0.5))(x)
            x = Residual()(doubled(x) + link)
        x = nn.Dense(4 * 10, kernel_init=nn.initializers.zeros, name="head")(x)
        return settled(einops.rearrange(x, "b h w (i j c) -> c b (h i) (w j)", i=2, j=2))


def _grey(planes: jax.Array) -> jax.Array:
    return (planes[0] + planes[1] + planes[2]) / 3


def _masked_mean(x: jax.Array, weight: jax.Array) -> jax.Array:
    total = weight.sum(axis=(1, 2), keepdims=True)
    return (x * weight).sum(axis=(1, 2), keepdims=True) / jnp.maximum(total, 1e-6)
