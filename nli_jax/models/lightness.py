"""Narihira, Maire and Yu's lightness (2015): linear in local features, L = w . z.

A point's features come from its own log colour and from every map of an extractor, read there.
So one pass gives the whole map, where the poster takes a patch for each point.
"""

from typing import Any

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp

from nli_jax.imaging.colour import linear_to_srgb
from nli_jax.models.alexnet import AlexNet
from nli_jax.models.resnet import ResNet18
from nli_jax.models.sparse_coding import SparseCodes

READOUT = "readout"
"""The names of the parameters that make up w start with this."""

_BLACK = 0.01
_HIDDEN = 48


def log_image(images: jax.Array) -> jax.Array:
    """Relative to each image's mean, so that exposure does not matter."""
    return jnp.log(_relative(images) + _BLACK)


def _relative(images: jax.Array) -> jax.Array:
    return images / jnp.maximum(images.mean(axis=(1, 2, 3), keepdims=True), 1e-20)


class Lightness(nn.Module):
    """A map of log reflectance.

    Attributes:
        features: "hsc" (sparse codes), "cnn" (AlexNet) or "imagenet" (ResNet-18).
        width: multiplies AlexNet's channels.
    """

    features: str = "cnn"
    width: float = 1.0
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, images: jax.Array, mask: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """images: [B, H, W, 3], linear, H and W multiples of 32. Gives [B, H, W]."""
        logs = log_image(images)
        grey = jnp.log(_relative(images).mean(axis=-1, keepdims=True) + _BLACK)
        own = jnp.concatenate([logs, grey], axis=-1)
        if self.features == "hsc":
            maps = SparseCodes(name="features")(logs)
        elif self.features == "cnn":
            start = nn.initializers.he_normal()
            alexnet = AlexNet(self.width, start, bias=0, name="features")
            maps = [self._connected(own, alexnet(logs.astype(self.dtype)))]
        else:
            encoded = linear_to_srgb(jnp.minimum(0.2 * _relative(images), 2))
            maps = [self._connected(own, ResNet18(name="features")(encoded.astype(self.dtype)))]

        # Training starts from a faint copy of plain intensity.
        total = own @ self.param(READOUT, lambda _: jnp.array([0, 0, 0, 0.2]))
        for index, z in enumerate(maps):
            w = self.param(f"{READOUT}{index}", nn.initializers.normal(1e-3), z.shape[-1])
            total += jax.image.resize(z @ w, total.shape, "bilinear")
        return total

    def _connected(self, own: jax.Array, maps: list[jax.Array]) -> jax.Array:
        """Two fully connected layers on every other point's colour and maps, as AlexNet ends."""
        colour = einops.reduce(own, "b (h i) (w j) c -> b h w c", "mean", i=2, j=2)
        x, *finer = (nn.Dense(_HIDDEN, dtype=self.dtype)(z) for z in [*reversed(maps), colour])
        for y in finer:
            x = y + jax.image.resize(x, y.shape, "bilinear")
        return nn.relu(nn.Dense(_HIDDEN, dtype=self.dtype)(nn.relu(x)))
