"""The errors of all three layers."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

from nli_jax.imaging.layers import LAYER_NAMES, Array, Layers
from nli_jax.metrics import LMSE_WINDOW, dssim, lmse, mse, ratio, require_window, weighted_mean

Scores = dict[str, dict[str, float]]
"""By layer, then by metric."""

NOTHING = "do nothing"
METRIC_NAMES = ("mse", "lmse", "dssim")
PLAIN = "specular/plain_mse"
COLUMNS = (*(f"{layer}/{name}" for layer in LAYER_NAMES for name in METRIC_NAMES), PLAIN)


def do_nothing(image: Array) -> Layers:
    """The baseline: the image is all albedo."""
    xp = image.__array_namespace__()
    return Layers(image, xp.ones_like(image), xp.zeros_like(image), xp.ones_like(image[..., 0]))


def with_unit_shading(truth: Layers) -> Layers:
    """Like MIT's, a render's true shading is scored on a scale of 0..1, whatever the exposure."""
    peak = (truth.shading * truth.mask[..., None]).max(axis=(-3, -2, -1), keepdims=True)
    return truth._replace(shading=ratio(truth.shading, peak))


@jax.jit
def score(found: Layers, truth: Layers, extent: Array = None) -> dict[str, jax.Array]:
    """Each of COLUMNS for each image. The specular has a true scale, so PLAIN allows it none."""
    three = jnp.stack(found[:3]), jnp.stack(truth[:3]), jnp.stack([truth.mask] * 3)
    errors = mse(*three), lmse(*three, extent), dssim(*three, extent)
    inside = truth.mask[..., None] > 0
    plain = weighted_mean(jnp.where(inside, found.specular - truth.specular, 0) ** 2, inside)
    return dict(zip(COLUMNS, [*(e[i] for i in range(3) for e in errors), plain], strict=True))


def score_image(found: Layers, truth: Layers) -> np.ndarray:
    """COLUMNS for one image, which is padded so that many sizes share a compilation."""
    extent = np.array(truth.mask.shape)
    require_window(truth.mask.shape, LMSE_WINDOW)
    side = next(n * 2**k for k in range(32) for n in (64, 96) if n * 2**k >= extent.max())
    # A square, unless that would multiply the work.
    padding = [(0, (side if 4 * length > side else length) - length) for length in extent]
    padded = jax.tree.map(lambda x: np.pad(x, padding + [(0, 0)] * (x.ndim - 2)), (found, truth))
    errors = jax.device_get(score(*padded, extent))
    return np.array([errors[column] for column in COLUMNS], float)


def nest(columns: Mapping[str, Array]) -> Scores:
    """From one number for each "layer/metric"."""
    scores: Scores = {}
    for column, value in columns.items():
        layer, name = column.split("/")
        scores.setdefault(layer, {})[name] = float(value)
    return scores
