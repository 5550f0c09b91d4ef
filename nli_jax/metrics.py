"""The paper's three errors, and WHDR. Lower is better.

Each of the three takes linear `prediction` and `truth`, [..., H, W, 3], and a mask, [..., H, W],
and gives one number an image. None depends on the prediction's scale, and an empty mask scores 0.
For images that are padded below and to the right, `extent` is their own height and width.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nli_jax.errors import InputError
from nli_jax.imaging.layers import Array
from nli_jax.judgements import DELTA, disagreement, parse_judgements

_IMAGE = (-3, -2, -1)
LMSE_WINDOW = 20
SSIM_WINDOW = 11


def ratio(top: Array, bottom: Array, floor: float = 0.0) -> jax.Array:
    """top / bottom; but 0, with a finite gradient, where bottom is not above `floor`."""
    defined = bottom > floor
    return jnp.where(defined, top / jnp.where(defined, bottom, 1), 0)


def weighted_mean(values: Array, weight: Array) -> jax.Array:
    """Over each image: [..., H, W, C] -> [...]. The weight broadcasts."""
    weight = jnp.broadcast_to(weight, values.shape)
    return ratio((values * weight).sum(_IMAGE), weight.sum(_IMAGE))


def rescaled(prediction: Array, truth: Array, weight: Array) -> jax.Array:
    """Each prediction times the one factor that minimises its weighted squared error."""
    # Made of order 1 first, so that a very dim or bright prediction cannot underflow or overflow.
    peak = jax.lax.stop_gradient(jnp.abs(prediction * (weight > 0)).max(_IMAGE, keepdims=True))
    unit = ratio(prediction, peak, 1e-18)
    overlap, energy = (
        (weight * unit * other).sum(_IMAGE, keepdims=True) for other in (truth, unit)
    )
    return unit * ratio(overlap, energy, 1e-18)


def require_window(shape: tuple[int, ...], window: int) -> None:
    if min(shape) < window:
        raise InputError(f"an image of shape {shape} is smaller than the {window}-pixel window")


def _whole(values: jax.Array, window: int, step: int, extent: Array) -> jax.Array:
    """[..., rows, columns, C] by window, with 0 for those that reach into the padding."""
    if extent is None:
        return values
    rows, columns = (np.arange(count) * step + window for count in values.shape[-3:-1])
    return values * ((rows <= extent[0])[:, None] & (columns <= extent[1]))[..., None]


def _masked(
    prediction: Array, truth: Array, mask: Array, window: int = 1
) -> tuple[Array, Array, Array]:
    if prediction.shape != truth.shape or mask.shape != truth.shape[:-1]:
        raise InputError(
            f"shapes {prediction.shape} and {truth.shape} do not fit a mask of {mask.shape}"
        )
    require_window(mask.shape[-2:], window)
    inside = mask[..., None] > 0
    prediction, truth = (jnp.where(inside, x, 0).astype(jnp.float32) for x in (prediction, truth))
    return rescaled(prediction, truth, inside), truth, inside


@jax.jit
def mse(prediction: Array, truth: Array, mask: Array) -> jax.Array:
    """The mean squared error after the best single scale."""
    prediction, truth, inside = _masked(prediction, truth, mask)
    return weighted_mean((prediction - truth) ** 2, inside)


@jax.jit
def lmse(prediction: Array, truth: Array, mask: Array, extent: Array = None) -> jax.Array:
    """Grosse et al.'s local error: half-overlapping 20x20 windows, each with a scale of its own.

    Channels are scored apart and averaged, less those whose truth is black.
    """
    prediction, truth, _ = _masked(prediction, truth, mask, LMSE_WINDOW)
    step = LMSE_WINDOW // 2
    rows, columns = truth.shape[-3] // step, truth.shape[-2] // step

    def window_sums(x: jax.Array) -> jax.Array:
        x = x[..., : rows * step, : columns * step, :]
        x = x.reshape(*x.shape[:-3], rows, step, columns, step, -1).sum((-4, -2))
        x = x[..., 1:, :, :] + x[..., :-1, :, :]
        return _whole(x[..., 1:, :] + x[..., :-1, :], LMSE_WINDOW, step, extent)

    pp, pt, tt = map(window_sums, (prediction * prediction, prediction * truth, truth * truth))
    error = jnp.maximum(tt - pt * ratio(pt, pp, 1e-10), 0).sum((-3, -2))
    energy = tt.sum((-3, -2))
    return ratio(ratio(error, energy).sum(-1), (energy > 0).sum(-1))


@jax.jit
def dssim(prediction: Array, truth: Array, mask: Array, extent: Array = None) -> jax.Array:
    """(1 - SSIM) / 2 after the best single scale, over the windows whose centre is in the mask."""
    p, t, inside = _masked(prediction, truth, mask, SSIM_WINDOW)
    reach = SSIM_WINDOW // 2
    p, t, centres = (
        jnp.moveaxis(x, -1, -3)
        for x in (p, t, _whole(inside[..., reach:-reach, reach:-reach, :], SSIM_WINDOW, 1, extent))
    )
    mean_p, mean_t, both, energy = (_blur(_blur(x)) for x in (p, t, p * t, p * p + t * t))
    product, squares = mean_p * mean_t, mean_p**2 + mean_t**2
    brightness = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (both - product) + 0.03**2) / (energy - squares + 0.03**2)
    return weighted_mean((1 - brightness * structure) / 2, centres)


def _blur(x: jax.Array, block: int = 32) -> jax.Array:
    """SSIM's Gaussian along the last axis, which then changes places with the one before.

    It is a banded matrix on each block of pixels, since XLA is slow at a sum of shifted images.
    """
    reach, length = SSIM_WINDOW // 2, x.shape[-1] - SSIM_WINDOW + 1
    offsets = np.arange(2 * block)[:, None] - np.arange(block) - reach
    band = np.exp(-0.5 * (offsets / 1.5) ** 2) * (np.abs(offsets) <= reach)
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % block + block)])
    blocks = padded.reshape(*x.shape[:-1], -1, block)
    own, later = (
        jnp.matmul(blocks, part, precision="highest")
        for part in np.split(band / band.sum(axis=0), 2)
    )
    blurred = own[..., :-1, :] + later[..., 1:, :]
    return blurred.reshape(*x.shape[:-1], -1)[..., :length].swapaxes(-1, -2)


def whdr(reflectance: Array, judgements: Mapping[str, Any], delta: float = DELTA) -> float:
    """The weighted share of a parsed IIW file's judgements that a linear reflectance fails."""
    pairs = parse_judgements(judgements)
    return float(disagreement(pairs.log_ratios(np.asarray(reflectance)), *pairs[1:], delta))
