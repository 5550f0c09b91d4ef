"""The default model's U-Net. Features are [B, H, W, C], at half the image's size or less."""

from collections.abc import Sequence

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp

from nli_jax.compiling import settled
from nli_jax.models.convolution import Conv, doubled

_HEADS, _GROUPS = 4, 8


def _normalised(x: jax.Array) -> jax.Array:
    """Each pixel alone, so neither the batch nor the image's size matters."""
    x = settled(x)  # XLA's CPU kernels are slow once they take in the work round a sum.
    mean, square = settled([y.mean(-1, jnp.float32, keepdims=True) for y in (x, settled(x * x))])
    scale = settled(jax.lax.rsqrt(jnp.maximum(square - mean**2, 0) + 1e-2))
    return ((x - mean) * scale).astype(x.dtype)


class Block(nn.Module):
    """Two convolutions beside a shortcut.

    A `deep` one normalises between them, or Muon's steps would drive its units below zero for good.
    Half of its channels then gate the others.
    """

    deep: bool = True

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        channels = x.shape[-1]
        hidden = Conv(channels)(x)
        if self.deep:
            hidden, half = _normalised(hidden), channels // 2
            hidden = nn.silu(hidden[..., :half]) * hidden[..., -half:]
        else:
            hidden = nn.silu(hidden)
        gain = self.param("gain", nn.initializers.constant(0.5), channels).astype(x.dtype)
        return x + gain * Conv(channels)(settled(hidden))


class Pooling(nn.Module):
    """Sorts the object into soft groups, and lets each pixel read their means.

    This is attention at a cost that is linear in the pixels. `cover` is the mask, [B, H, W].
    """

    @nn.compact
    def __call__(self, x: jax.Array, cover: jax.Array) -> jax.Array:
        pixels = settled(_normalised(x))

        def heads(count: int) -> jax.Array:
            mixed = nn.Dense(_HEADS * count, dtype=x.dtype)(pixels).astype(jnp.float32)
            return einops.rearrange(mixed, "b h w (n c) -> b n c (h w)", n=_HEADS)

        inside = einops.rearrange(jnp.log(cover + 1e-4), "b h w -> b 1 1 (h w)")
        groups = nn.softmax(heads(_GROUPS) + inside, axis=3)
        means = heads(max(1, x.shape[-1] // 8)) @ groups.swapaxes(2, 3)
        read = means @ nn.softmax(heads(_GROUPS), axis=2)
        read = einops.rearrange(read, "b n c (h w) -> b h w (n c)", h=x.shape[1], w=x.shape[2])
        return x + nn.Dense(x.shape[-1], dtype=x.dtype)(read)


def unet(x: jax.Array, mask: jax.Array, channels: Sequence[int]) -> jax.Array:
    """`channels` has a count for each level. `mask` is at the image's size."""
    x = settled(nn.silu(Conv(channels[0])(x)))
    links = [x + nn.silu(Conv(channels[0])(x))]
    for count in channels[1:]:
        folded = einops.rearrange(links[-1], "b (h i) (w j) c -> b h w i j c", i=2, j=2)
        x = nn.DenseGeneral(count, axis=(3, 4, 5), dtype=x.dtype)(folded)
        links.append(Block()(settled(_normalised(x))))

    x = links.pop()
    while links:
        link = links.pop()
        if links:
            step = 4 << len(links)
            cover = einops.reduce(mask, "b (h i) (w j) -> b h w", "mean", i=step, j=step)
            x = Pooling()(x, cover)
        x = nn.Dense(link.shape[-1], dtype=x.dtype)(settled(_normalised(x)))
        x = Block(deep=bool(links))(doubled(x) + link)
    return 0.3 * x  # So that the head's weights are large beside the optimiser's steps.
