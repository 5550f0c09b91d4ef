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

from nli_jax.compiling import settled
from nli_jax.imaging.layers import Layers
from nli_jax.models.first_unet import first_unet
from nli_jax.models.unet import unet
from nli_jax.planes import grey

CHANNELS = (32, 64, 96, 128, 160)
"""At 1/2, 1/4, ... 1/32 of the image's size."""

_BLACK = 0.004
"""Added before a logarithm, as a share of the image's level."""


class Compact(nn.Module):
    """A U-Net with additive mirror links.

    Attributes:
        width: multiplies its channels.
        first: the network named `compact`, in place of `compact2`.
    """

    width: float = 1.0
    dtype: Any = jnp.float32
    first: bool = False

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
        level = _level(settled(grey(rgb)), mask, lit=not self.first)
        relative = rgb / level
        chroma = (relative + _BLACK) / (grey(relative) + _BLACK) - 1
        features = jnp.concatenate([jnp.log(relative + _BLACK) * mask, 2 * chroma, mask[None]])

        gloss, tint, slope, offset = jnp.split(self._unet(settled(features), mask), [1, 4, 7])

        # A white highlight can be no brighter than the darkest channel; the tint allows for others.
        darkest = functools.reduce(jnp.minimum, relative)
        specular = nn.sigmoid(2 * gloss - 3) * darkest * jnp.exp(jnp.tanh(0.3 * tint))
        specular = jnp.minimum(specular, 0.99 * relative)
        diffuse = relative - specular
        # A mix of the log channels can cancel an edge between two paints and keep the relief.
        detail = 3 * grey((0.2 + 0.3 * slope) * jnp.log(diffuse + _BLACK))
        shading = jnp.exp(jnp.clip(settled(detail + 0.8 * grey(offset)) + 0.2 * offset, -7, 7))
        layers = 0.5 * diffuse / shading, 2 * shading * level, specular * level
        return Layers._make([*(jnp.moveaxis(x, 0, -1) for x in settled(layers)), mask])

    def _unet(self, features: jax.Array, mask: jax.Array) -> jax.Array:
        """From seven planes, [7, B, H, W], to ten."""
        channels = [max(4, round(count * self.width)) for count in CHANNELS]
        x = einops.rearrange(
            features.astype(self.dtype), "c b (h i) (w j) -> b h w (i j c)", i=2, j=2
        )
        x = (first_unet if self.first else unet)(x, mask, channels)
        x = nn.Dense(4 * 10, kernel_init=nn.initializers.zeros, name="head")(x)
        return settled(einops.rearrange(x, "b h w (i j c) -> c b (h i) (w j)", i=2, j=2))


def _level(brightness: jax.Array, mask: jax.Array, lit: bool) -> jax.Array:
    """The mean brightness, or that of the lit parts: [B, H, W] -> [B, 1, 1].

    Against a mean that counts a black background, any pale paint looks like a highlight.
    """

    def mean(weight: jax.Array) -> jax.Array:
        total, area = (x.sum(axis=(1, 2), keepdims=True) for x in (brightness * weight, weight))
        return jnp.maximum(total / jnp.maximum(area, 1e-6), 1e-20)

    level = mean(mask)
    for _ in range(2 if lit else 0):
        level = mean(jnp.minimum(2 * brightness / level, 1))
    return level
