"""The errors of all three layers."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp

from nli_jax.imaging.layers import Array, Layers
from nli_jax.metrics import METRICS, weighted_mean

Scores = dict[str, dict[str, float]]
"""By layer, then by metric."""

COLUMNS = (
    *(f"{layer}/{name}" for layer in ("albedo", "shading") for name in METRICS),
    "specular/plain_mse",
)


def do_nothing(image: Array) -> Layers:
    """The baseline: the image is all albedo."""
    return Layers(image, jnp.ones_like(image), jnp.zeros_like(image), jnp.ones(image.shape[:-1]))


def score(found: Layers, truth: Layers) -> dict[str, jax.Array]:
    """Each of COLUMNS for each image. The specular has a true scale, so its error allows none."""
    errors = {
        f"{layer}/{name}": metric(getattr(found, layer), getattr(truth, layer), truth.mask)
        for layer in ("albedo", "shading")
        for name, metric in METRICS.items()
    }
    gloss = weighted_mean((found.specular - truth.specular) ** 2, truth.mask[..., None] > 0)
    return errors | {"specular/plain_mse": gloss}


def nest(columns: Mapping[str, Array]) -> Scores:
    """From one number for each "layer/metric"."""
    scores: Scores = {}
    for column, value in columns.items():
        layer, name = column.split("/")
        scores.setdefault(layer, {})[name] = float(value)
    return scores
