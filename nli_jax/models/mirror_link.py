"""Mirror-Link (Shi, Dong, Su and Yu, 2017), with the ablations of its supplement.

A tensor in the decoders holds the channels of albedo, shading and specular side by side. With cross
links the three read the same input, so their blocks are exactly one block three times as wide.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from nli_jax.errors import InputError
from nli_jax.imaging.layers import LAYER_NAMES, Layers
from nli_jax.models.convolution import Conv

ENCODER_CHANNELS = (16, 32, 64, 128, 256, 256)
MIDDLE_CHANNELS = (256, 256, 256, 256)
DECODER_CHANNELS = (256, 128, 64, 32, 16, 16)

# The number of mirror links, counted from the innermost, and whether there are cross links.
VARIANTS = {
    "mirror_link": (6, True),
    "independent": (6, False),
    "shared_encoder": (6, False),
    "skip3": (3, True),
    "skip0": (0, True),
}


class Block(nn.Module):
    """A 3x3 convolution, batch normalisation and ReLU."""

    channels: int
    train: bool
    axis_name: str | None
    stride: int = 1
    scale: float = 1.0
    offset: float = 0.0

    @nn.compact
    def __call__(self, x: jax.Array | None, coarse: jax.Array | None = None) -> jax.Array:
        y = Conv(self.channels, self.stride, name="conv")(x, coarse)
        y = nn.BatchNorm(
            dtype=y.dtype,  # The statistics are float32 whatever this is.
            use_running_average=not self.train,
            momentum=0.9,
            axis_name=self.axis_name,
            scale_init=nn.initializers.constant(self.scale),
            bias_init=nn.initializers.constant(self.offset),
            name="norm",
        )(y)
        return nn.relu(y)


class MirrorLink(nn.Module):
    """The paper's network: 19,882,923 parameters with the defaults.

    Attributes:
        variant: "mirror_link", or an ablation: "independent" (three whole networks),
            "shared_encoder" (no cross links), "skip3" or "skip0" (that many mirror links).
        width: multiplies the channels of every hidden layer.
        axis_name: the device axis over which training averages batch statistics.
        frozen_encoder: in training, the encoder gets no gradient and keeps its statistics.
        dtype: of the arithmetic. Weights, statistics and outputs are always float32.
    """

    variant: str = "mirror_link"
    width: float = 1.0
    axis_name: str | None = None
    frozen_encoder: bool = False
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, images: jax.Array, mask: jax.Array | None = None, train: bool = False
    ) -> Layers:
        """images: [B, H, W, 3], linear, H and W multiples of 32. The mask is only passed on."""
        if self.variant not in VARIANTS:
            raise InputError(f"unknown variant {self.variant!r}: use one of {', '.join(VARIANTS)}")
        if images.shape[1] % 32 or images.shape[2] % 32:
            raise InputError(
                f"the height and width must be multiples of 32, not {images.shape[1:3]}"
            )
        mirror_links, cross_links = VARIANTS[self.variant]
        block: Any = functools.partial(Block, train=train, axis_name=self.axis_name)

        def wide(channels: int) -> int:
            return max(1, round(channels * self.width))

        def encode(name: str) -> list[jax.Array]:
            features = [images.astype(self.dtype)]
            for level, channels in enumerate(ENCODER_CHANNELS):
                layer = block(
                    wide(channels),
                    train=train and not self.frozen_encoder,
                    stride=2 if level else 1,
                    name=f"{name}{level}",
                )
                features.append(layer(features[-1]))
            return (jax.lax.stop_gradient(features) if self.frozen_encoder else features)[:0:-1]

        if self.variant == "independent":
            encoded = [encode(f"{layer}_encoder") for layer in LAYER_NAMES]
        else:
            encoded = [encode("encoder")] * 3

        branches = [features[0] for features in encoded]
        for depth, channels in enumerate(MIDDLE_CHANNELS):
            branches = [
                block(wide(channels), name=f"{layer}_middle{depth}")(x)
                for layer, x in zip(LAYER_NAMES, branches, strict=True)
            ]

        def decode(level: int, count: int, name: str, x: jax.Array, link: Any) -> jax.Array:
            layer = block(count * wide(DECODER_CHANNELS[level]), name=f"{name}{level}")
            link = link[level] if level < mirror_links else None
            if level:  # Every level but the first upsamples the one before it.
                return layer(link, coarse=x)
            return layer(x if link is None else jnp.concatenate([x, link], axis=-1))

        for level in range(len(DECODER_CHANNELS)):
            if cross_links:
                joined = jnp.concatenate(branches, axis=-1)
                branches = [decode(level, 3, "decoder", joined, encoded[0])]
            else:
                branches = [
                    decode(level, 1, f"{layer}_decoder", x, features)
                    for layer, x, features in zip(LAYER_NAMES, branches, encoded, strict=True)
                ]

        # The network ends in a ReLU, which passes no gradient once an output is black. Starting
        # near each layer's usual value, with little spread, keeps most pixels alive.
        starts = ((0.1, 0.5), (0.1, 0.5), (0.1, 0.1))
        hidden = jnp.split(jnp.concatenate(branches, axis=-1), 3, axis=-1)
        albedo, shading, specular = (
            block(3, scale=scale, offset=offset, name=f"{layer}_output")(x).astype(jnp.float32)
            for layer, x, (scale, offset) in zip(LAYER_NAMES, hidden, starts, strict=True)
        )
        return Layers(
            albedo, shading, specular, jnp.ones(images.shape[:-1]) if mask is None else mask
        )
