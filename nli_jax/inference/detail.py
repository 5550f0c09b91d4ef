"""Takes a network's small layers to the photograph's size, so that they add up to it exactly.

What is enlarged is a rule for dividing the image, not the layers. Near each pixel, log shading is
fitted as an affine function of the log diffuse colour (He et al.'s guided filter), so detail too
fine for the network goes to the layer that took the coarser detail there. The specular is fitted to
the image in the same way, so a highlight comes off up to its own sharp edge.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nli_jax.compiling import settled
from nli_jax.imaging.layers import Array, Layers
from nli_jax.inference.clipping import unclipped
from nli_jax.metrics import weighted_mean

WHITE_ALBEDO = 0.9
"""Nothing in one image fixes the albedo's scale. The brightest paint is given this."""

_TAPS = np.exp(-0.5 * (np.arange(-3, 4, dtype=np.float32) / 1.5) ** 2)
_RIDGE = 2e-3
_BLACK = 0.01
_DARKEST = 0.03
"""The least shading, over the usual. Below it a picture is noise, which is not to become paint."""
_TILE = 128, 256  # Every size of image is worked in these, and so compiles nothing new.


class Rule(NamedTuple):
    """How to divide the part of an image that is in `box`.

    Attributes:
        table: [12, S, S], of which `window` covers the box: slopes and offsets for each channel,
            first the specular's and then log shading's.
        level: the object's mean brightness.
        gain: multiplies the shading, so that the brightest paint is WHITE_ALBEDO.
    """

    table: Array
    window: tuple[slice, slice]
    box: tuple[slice, slice]
    level: float
    gain: float


def fit_rule(image: Array, small: Layers, shrunk: bool) -> tuple[jax.Array, jax.Array, jax.Array]:
    """From a network's input and answer: a `Rule`'s table and level, and each pixel's albedo.

    Unless the input was `shrunk`, there is no finer detail, and so no need of slopes.
    """
    planes = [jnp.moveaxis(x, -1, 0) for x in (image, small.shading, small.specular)]
    planes = settled(planes)
    level = jnp.maximum(weighted_mean(planes[0], small.mask), 1e-20)
    image, shading, specular = (x / level for x in planes)
    # Weighted by brightness, so that a black background does not count.
    floor = jnp.maximum(_DARKEST * weighted_mean(shading, jnp.minimum(image, 3) * small.mask), 1e-6)
    diffuse, shading = unclipped(image, jnp.clip(image - specular, 0, image), shading, small.mask)
    share, shading = (image - diffuse) / jnp.maximum(image, 1e-20), jnp.maximum(shading, floor)
    guide, target = jnp.log(diffuse + _BLACK), jnp.log(shading)

    slope = _slopes(guide, sum(target) / 3, small.mask) if shrunk else jnp.zeros_like(guide)
    # The offsets take up the rest, so at the network's own size the rule gives its shading exactly.
    offset = target - sum(slope * guide) if shrunk else target
    rise = _specular_slopes(image, share, small.mask) if shrunk else share
    albedo = functools.reduce(jnp.maximum, diffuse / shading)
    return jnp.concatenate([rise, (share - rise) * image, slope, offset]), level, albedo


def _specular_slopes(image: jax.Array, share: jax.Array, mask: jax.Array) -> jax.Array:
    """How much of each channel's local changes is the specular's; where it is flat, `share`."""
    specular = image * share
    terms = [*image, *specular, *image**2, *(image * specular)]
    x, y, xx, xy = jnp.split(_local_means(terms, mask), 4)
    ridge = _RIDGE * (xx + _BLACK**2)
    return jnp.clip((xy - x * y + ridge * share) / (xx - x * x + ridge), 0, 1)


def _slopes(guide: jax.Array, target: Array, mask: jax.Array) -> jax.Array:
    """Each pixel's least squares, from the local moments of the guide and the target."""
    both = [*guide, target]
    pairs = [(i, j) for i in range(3) for j in range(i, 4)]
    means = _local_means([*both, *(both[i] * both[j] for i, j in pairs)], mask)
    spread = {
        (i, j): means[4 + n] - means[i] * means[j] + _RIDGE * (i == j)
        for n, (i, j) in enumerate(pairs)
    }
    # Gaussian elimination, which float32 survives where cofactors do not.
    for k in range(2):
        for i, j in (pair for pair in pairs if pair[0] > k):
            spread[i, j] -= spread[k, i] * spread[k, j] / spread[k, k]
    slopes: dict[int, jax.Array] = {}
    for i in (2, 1, 0):
        slopes[i] = (spread[i, 3] - sum(spread[i, j] * x for j, x in slopes.items())) / spread[i, i]
    return settled(jnp.stack([slopes[i] for i in range(3)]))


def _local_means(planes: list[jax.Array], mask: jax.Array) -> jax.Array:
    """Of the pixels in the mask."""
    sums = _blur(settled(jnp.stack([*planes, jnp.ones_like(mask)]) * mask))
    return sums[:-1] / jnp.maximum(sums[-1], 1e-6)


def _blur(planes: jax.Array) -> jax.Array:
    for axis in (1, 2):
        size = planes.shape[axis]
        padded = jnp.pad(planes, [(3, 3) if a == axis else (0, 0) for a in range(3)])
        parts = (
            tap * jax.lax.slice_in_dim(padded, i, i + size, axis=axis)
            for i, tap in enumerate(_TAPS)
        )
        planes = settled(sum(parts))
    return planes


def apply_rule(rule: Rule, image: np.ndarray, mask: np.ndarray) -> Layers:
    """Outside the mask, albedo is the image, shading 1 and specular 0."""
    layers = np.empty((3, *image.shape), np.float32)
    if image[rule.box].shape != image.shape:
        layers[0], layers[1], layers[2] = image, 1, 0
    pixels, cover, out = image[rule.box], mask[rule.box], layers[:, *rule.box]
    table = jax.device_put(rule.table)
    rows, columns = map(_sample_points, rule.window, cover.shape, _TILE)

    def start(tile: tuple[slice, slice], strip: jax.Array) -> tuple[jax.Array, ...]:
        padded = (_padded(x[tile]) for x in (pixels, cover))
        return _divide(strip, rows[tile[0]], *padded, rule.level, rule.gain)

    for left in range(0, cover.shape[1], _TILE[1]):
        across = slice(left, left + _TILE[1])
        strip = _across(table, columns[across])
        tiles = [(slice(top, top + _TILE[0]), across) for top in range(0, len(cover), _TILE[0])]
        # The whole strip is started first, so that the device works while the host copies.
        for tile, found in [(tile, start(tile, strip)) for tile in tiles]:
            height, width = cover[tile].shape
            for layer, values in zip(out, found, strict=True):
                layer[tile] = np.asarray(values)[:height, :width]
    return Layers._make([*layers, mask])


def _sample_points(window: slice, size: int, tile: int) -> np.ndarray:
    """Where in the table each of `size` pixels lies, padded to whole tiles."""
    count = window.stop - window.start
    points = (np.arange(size + -size % tile) + 0.5) * (count / size) - 0.5
    return (window.start + points.clip(0, count - 1)).astype(np.float32)


def _padded(x: np.ndarray) -> np.ndarray:
    tile = np.zeros((*_TILE, *x.shape[2:]), np.float32)
    tile[: len(x), : x.shape[1]] = x
    return tile


def _interpolate(table: jax.Array, points: Array) -> jax.Array:
    """Along the first axis, where whole rows can be copied."""
    flat, before = table.reshape(len(table), -1), points.astype(int)
    a, b = (flat.take(before + i, 0, mode="clip") for i in (0, 1))
    way = (points - before)[:, None]
    mixed = settled(a + jnp.where(way > 0, (b - a) * way, 0))
    return mixed.reshape(-1, *table.shape[1:])


@jax.jit
def _across(table: Array, columns: Array) -> jax.Array:
    """[12, S, S] -> [S, 12, columns]."""
    return _interpolate(settled(table.transpose(2, 1, 0)), columns).transpose(1, 2, 0)


@jax.jit
def _divide(
    strip: Array, rows: Array, image: Array, cover: Array, level: Array, gain: Array
) -> tuple[jax.Array, ...]:
    table, image = settled((_interpolate(strip, rows).swapaxes(0, 1), jnp.moveaxis(image, -1, 0)))
    rise, base, slope, offset = jnp.split(table, 4)
    specular = jnp.clip((rise * image + base * level) * cover, 0, image)
    diffuse = jnp.maximum(image - specular, 0)
    detail = sum(s * jnp.log(d / level + _BLACK) for s, d in zip(slope, diffuse, strict=True))
    logs = settled((detail + offset + jnp.log(level * gain)) * cover)
    shading = jnp.exp(jnp.clip(logs, -80, 80))
    # What would take the albedo past 1 is light; the same factor for all channels keeps the hue.
    red, green, blue = albedo = diffuse / shading
    excess = jnp.where(cover > 0, jnp.maximum(jnp.maximum(red, green), jnp.maximum(blue, 1)), 1)
    albedo = jnp.where(cover > 0, jnp.minimum(albedo / excess, 1), image)
    planes = settled((albedo, shading * excess, specular))
    return tuple(jnp.moveaxis(x, 0, -1) for x in planes)
