"""Direct Intrinsics (Narihira, Maire and Yu, 2015). Trained on our data, it is the paper's DI*.

A coarse AlexNet and a finer stream meet at a quarter of the image's size. It has no specular head.
"""

from typing import Any

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp

from nli_jax.imaging.layers import Array, Layers
from nli_jax.models.alexnet import AlexNet, pool

_MEAN_BGR = (104.0, 117.0, 123.0)


def log_code(layer: Array) -> jax.Array:
    """What the network regresses: log(v / 256 + 0.5), for a layer's value v on a scale of 255."""
    return jnp.log(jnp.maximum(layer * (255 / 256) + 0.5, 1e-6))


class DirectIntrinsics(nn.Module):
    """3,064,934 parameters at a `width` of 1, which multiplies every hidden layer's channels."""

    width: float = 1.0
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, images: jax.Array, mask: jax.Array | None = None, train: bool = False
    ) -> Layers:
        """images: [B, H, W, 3], linear, H and W multiples of 32. Training needs a "dropout" key."""
        wide, usual = max(1, round(64 * self.width)), nn.initializers.normal(0.01)

        def activate(x: jax.Array, name: str, dropout: float = 0.5) -> jax.Array:
            slope = self.param(f"{name}_slope", nn.initializers.constant(0.25), x.shape[-1:])
            return nn.Dropout(dropout, deterministic=not train)(jnp.where(x > 0, x, slope * x))

        def layer(x: jax.Array, name: str) -> jax.Array:
            return activate(
                nn.Conv(wide, (5, 5), dtype=self.dtype, kernel_init=usual, name=name)(x), name
            )

        pixels = images[..., ::-1] * 255 - jnp.array(_MEAN_BGR)
        coarse = AlexNet(self.width, usual, name="alexnet")(pixels.astype(self.dtype))[-1]
        # The 1x1 layer commutes with the enlargement, and is cheaper before it.
        coarse = _enlarge(nn.Dense(wide, use_bias=False, kernel_init=usual, name="coarse")(coarse))
        coarse = activate(coarse + self.param("coarse_bias", nn.initializers.zeros, wide), "coarse")

        small = nn.initializers.normal(0.001)
        fine = nn.Conv(
            wide * 3 // 2, (9, 9), 2, padding=4, dtype=self.dtype, kernel_init=small, name="fine"
        )(pixels)
        x = jnp.concatenate([pool(activate(fine, "fine", dropout=0)), coarse], axis=-1)
        for depth in range(3):
            x = layer(x, f"joint{depth}")

        def head(name: str) -> jax.Array:
            tiles = nn.Dense(8 * 8 * 3, use_bias=False, kernel_init=small, name=f"{name}_output")
            code = _overlap(tiles(layer(x, name)))
            code += self.param(f"{name}_bias", nn.initializers.zeros, 3)
            decoded = (jnp.exp(code) - 0.5) * (256 / 255)
            return decoded if train else jnp.maximum(decoded, 0)

        mask = jnp.ones(images.shape[:-1]) if mask is None else mask
        return Layers(head("albedo"), head("shading"), jnp.zeros_like(images), mask)


def _enlarge(x: jax.Array) -> jax.Array:
    """Caffe's bilinear transposed convolution, of size 16, stride 8 and padding 4."""

    def weights(size: int) -> jax.Array:
        position = (jnp.arange(8 * size)[:, None] + 0.5) / 8 - 0.5
        return jnp.maximum(1 - jnp.abs(position - jnp.arange(size)), 0).astype(x.dtype)

    return jnp.einsum("Hh,Ww,bhwc->bHWc", weights(x.shape[1]), weights(x.shape[2]), x)


def _overlap(tiles: jax.Array) -> jax.Array:
    """Adds up 8x8 tiles four pixels apart: a transposed convolution with a padding of 2."""
    quarters = einops.rearrange(
        tiles, "b h w (y i x j c) -> y x b (h i) (w j) c", y=2, x=2, i=4, j=4
    )
    shifts = ((0, 4), (4, 0))
    total = sum(
        jnp.pad(quarters[y, x], ((0, 0), shifts[y], shifts[x], (0, 0)))
        for y in range(2)
        for x in range(2)
    )
    return jnp.asarray(total)[:, 2:-2, 2:-2]
