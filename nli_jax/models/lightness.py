"""Narihira, Maire and Yu's lightness (2015): linear in local features, L = w . z.

A point's features are its own log colour and every map of a feature extractor, read at that point.
So one pass gives the whole map, where the poster takes a patch for each point.
"""

from typing import Any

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


def log_image(images: jax.Array) -> jax.Array:
    """Relative to each image's mean, so that exposure does not matter."""
    return jnp.log(_relative(images) + _BLACK)


def _relative(images: jax.Array) -> jax.Array:
    return images / jnp.maximum(images.mean(axis=(1, 2, 3), keepdims=True), 1e-20)


class Lightness(nn.Module):
    """Attributes:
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
        """images: [B, H, W, 3], linear, H and W multiples of 32. Gives log reflectance."""
        logs = log_image(images)
        if self.features == "hsc":
            maps = SparseCodes(name="features")(logs)
        elif self.features == "cnn":
            start = nn.initializers.he_normal()
            maps = AlexNet(self.width, start, bias=0, name="features")(logs.astype(self.dtype))
        else:
            encoded = linear_to_srgb(jnp.minimum(0.2 * _relative(images), 2))
            maps = ResNet18(name="features")(encoded.astype(self.dtype))

        # Training starts from plain intensity.
        grey = jnp.log(_relative(images).mean(axis=-1, keepdims=True) + _BLACK)
        own = self.param(READOUT, lambda _: jnp.array([0.0, 0, 0, 1]))
        total = jnp.concatenate([logs, grey], axis=-1) @ own
        for index, z in enumerate(maps):
            w = self.param(f"{READOUT}{index}", nn.initializers.zeros, z.shape[-1])
            total += jax.image.resize(z @ w, total.shape, "bilinear")
        return total
