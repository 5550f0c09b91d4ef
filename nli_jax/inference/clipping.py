"""Paints in what lies under a clipped highlight.

Where the camera recorded only white, taking a white highlight off would leave a grey spot.
"""

import functools

import jax
import jax.numpy as jnp

from nli_jax.compiling import settled
from nli_jax.models.convolution import doubled

_NEAR_WHITE = 0.85, 0.97
"""The brightest channel over the picture's peak, from where a tone curve bends to the clip."""
_GLOSSY = 0.3, 0.5
"""The specular's share. Clipped paint has less, and is left alone."""
_DAZZLING = 0.4, 0.7
"""Below this share the paint is pale, and keeps its brightness even among darker paints."""


def unclipped(
    image: jax.Array, diffuse: jax.Array, shading: jax.Array, mask: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The diffuse and the shading, mended from round about. Each is [3, S, S], as `image` is."""
    brightest = functools.reduce(jnp.maximum, image) * mask
    share = 1 - sum(diffuse) / jnp.maximum(sum(image), 1e-6)
    white = _ramp(brightest / jnp.maximum(brightest.max(), 1e-6), *_NEAR_WHITE)
    lost = _widened(settled(white * _ramp(share, *_GLOSSY)))

    own = jnp.concatenate([diffuse, shading])
    weight = (1 - lost) * mask
    around = _around(jnp.concatenate([own * weight, weight[None]]))
    paler = jnp.clip(sum(diffuse) / jnp.maximum(sum(around[:3]), 1e-6), 1, 4)
    around *= settled(paler + (1 - paler) * _ramp(share, *_DAZZLING))
    diffuse, shading = jnp.split(settled(own + (around - own) * lost), 2)
    return jnp.minimum(diffuse, image), shading


def _ramp(x: jax.Array, low: float, high: float) -> jax.Array:
    return jnp.clip((x - low) / (high - low), 0, 1)


def _widened(plane: jax.Array) -> jax.Array:
    """By a pixel, since the pixels at a highlight's rim are partly clipped."""
    padded = jnp.pad(plane, 1)
    rows = jnp.maximum(jnp.maximum(padded[:-2], padded[2:]), padded[1:-1])
    return settled(jnp.maximum(jnp.maximum(rows[:, :-2], rows[:, 2:]), rows[:, 1:-1]))


def _around(planes: jax.Array) -> jax.Array:
    """Local means, from further off where there is less weight. The last plane is the weight."""
    if planes.shape[1] % 2 or planes.shape[1] <= 8:
        total = planes.sum(axis=(1, 2), keepdims=True)
        return total[:-1] / jnp.maximum(total[-1], 1e-6)
    rows = planes[:, ::2] + planes[:, 1::2]
    coarse = rows[..., ::2] + rows[..., 1::2]
    coarse = settled(coarse / jnp.maximum(coarse[-1], 2))
    return doubled(coarse[:-1] + (1 - coarse[-1]) * _around(coarse))
