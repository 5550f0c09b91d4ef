"""Training losses. Images are [B, H, W, 3] and linear; each loss is a mean over the batch."""

import math
from collections.abc import Callable

import einops
import jax
import jax.numpy as jnp
import numpy as np

from nli_jax.compiling import settled
from nli_jax.imaging.layers import Array, Layers
from nli_jax.judgements import DELTA
from nli_jax.metrics import dssim, ratio, rescaled, weighted_mean
from nli_jax.models.direct_intrinsics import log_code

SHARPNESS = math.log(2) / math.log(1 + DELTA)
"""Where "lighter" and "equal" are as likely, the best L_i - L_j is log 2. That is then DELTA."""

Loss = Callable[[Layers, Layers, jax.Array], dict[str, jax.Array]]
"""From the prediction, the truth and the input to a term for each layer. Training sums them."""


def weighted_mse(prediction: Array, truth: Array, weight: Array) -> jax.Array:
    """Each image's weighted sum of squared errors, over the number of entries that have weight."""
    return weighted_mean(weight * (prediction - truth) ** 2, weight > 0).mean()


def scale_invariant_mse(prediction: Array, truth: Array, weight: Array) -> jax.Array:
    """`weighted_mse` with each prediction at its best scale (supplement, equations 1 and 2)."""
    return weighted_mse(rescaled(prediction, truth, weight), truth, weight)


def edge_weight(images: Array) -> jax.Array:
    """exp of each channel's Sobel magnitude: 1 where the image is flat, e on an edge from 0 to 1.

    The image is clipped at white first, as the paper's JPEGs were; a highlight would overflow.
    """
    padded = jnp.pad(jnp.clip(images, 0, 1), ((0, 0), (1, 1), (1, 1), (0, 0)), mode="edge")
    across, down = padded[:, :, 2:] - padded[:, :, :-2], padded[:, 2:] - padded[:, :-2]
    across = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    down = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    return jnp.exp(jnp.hypot(across, down) / 4)


def balanced(truth: Layers) -> Layers:
    """The same image, with a mean shading of 0.5.

    Every object is exposed alike, so a dark one's shading is huge, and would rule a squared loss.
    """
    level = 2 * weighted_mean(truth.shading, truth.mask[..., None])[:, None, None, None]
    return truth._replace(albedo=truth.albedo * level, shading=ratio(truth.shading, level))


def paper_loss(prediction: Layers, truth: Layers, images: jax.Array) -> dict[str, jax.Array]:
    """0.95 SMSE + 0.05 MSE for albedo and shading, MSE for specular; masked, edge-weighted."""
    truth, weight = balanced(truth), edge_weight(images) * truth.mask[..., None]

    def mixed(p: jax.Array, t: jax.Array) -> jax.Array:
        return 0.95 * scale_invariant_mse(p, t, weight) + 0.05 * weighted_mse(p, t, weight)

    return {
        "albedo": mixed(prediction.albedo, truth.albedo),
        "shading": mixed(prediction.shading, truth.shading),
        "specular": weighted_mse(prediction.specular, truth.specular, weight),
    }


def direct_loss(prediction: Layers, truth: Layers, images: jax.Array) -> dict[str, jax.Array]:
    """Direct Intrinsics' loss on its log code, with half of the mean error forgiven.

    Its released file forgives all of it. That leaves an offset free, which no scale can remove.
    """
    truth, weight = balanced(truth), truth.mask[..., None]

    def layer(p: jax.Array, t: jax.Array) -> jax.Array:
        error = log_code(p) - log_code(t)
        return (weighted_mean(error**2, weight) - 0.5 * weighted_mean(error, weight) ** 2).mean()

    return {
        "albedo": layer(prediction.albedo, truth.albedo),
        "shading": layer(prediction.shading, truth.shading),
        "specular": jnp.zeros(()),
    }


def relative_loss(
    prediction: Layers, truth: Layers, images: jax.Array, caution: float = 0.0
) -> dict[str, jax.Array]:
    """The compact model's loss: relative, unsquared errors, so a few hard images do not rule.

    Too much specular, where it is enough to leave a dark spot, counts `1 + caution` times.
    """
    # As planes, [3, B, H, W]: a last axis of three is too short to vectorise.
    found, true, (image,) = jax.tree.map(
        lambda x: jnp.moveaxis(x, -1, 0), (prediction[:3], truth[:3], [images])
    )
    weight, shown = truth.mask[None], prediction.mask[None]

    # An error in a highlight counts against what lies under it, where it would leave a spot.
    brightness = jnp.maximum(image - 0.75 * true[2], 0) + _mean(image, weight) + 1e-6
    gloss = (found[2] - true[2]) * settled(1 / brightness)
    gloss += caution * jnp.maximum(gloss - 0.015, 0)
    # Over all that the network was shown: a background has no specular either.
    specular = jnp.sqrt(_mean(gloss**2, shown) + 1e-4) - 1e-2 + 0.5 * _mean(jnp.abs(gloss), shown)
    return {
        "albedo": _layer_error(found[0], true[0], weight),
        "shading": _layer_error(found[1], true[1], weight),
        "specular": 4 * specular.mean(),
    }


def _mean(planes: jax.Array, weight: jax.Array) -> jax.Array:
    """[C, B, H, W] and [1, B, H, W] -> [B, 1, 1]."""
    total, area = (x.sum(axis=(2, 3), keepdims=True) for x in (planes * weight, weight))
    return sum(total) * ratio(1 / len(total), area[0])


def _layer_error(found: jax.Array, true: jax.Array, weight: jax.Array) -> jax.Array:
    """At the best scale: the root of the relative squared error, its roughness, and DSSIM."""
    true *= jax.lax.rsqrt(_mean(true**2, weight) + 1e-12)
    # In deep shadow the albedo is noise over almost nothing: keep that from setting the scale.
    found = jnp.minimum(found * jax.lax.stop_gradient(ratio(1, _mean(found, weight), 1e-18)), 30)
    found, true = settled((found * weight, true * weight))
    found *= ratio(_mean(found * true, weight), _mean(found**2, weight), 1e-18)
    error = settled(found - true)

    pool = "c b (h i) (w j) -> c b h w"
    coarse = [
        einops.reduce(x, pool, how, i=4, j=4) for x, how in ((error, "mean"), (weight, "min"))
    ]
    total = jnp.sqrt(_mean(error**2, weight) + 1e-6) + _steps(error, weight) + _steps(*coarse)
    # In grey, which is a third of the work, and with white at about twice the usual value.
    greys = ((x[0] + x[1] + x[2])[..., None] / 6 for x in (found, true))
    return total.mean() + 2 * dssim(*greys, weight[0]).mean()


def _steps(error: jax.Array, weight: jax.Array) -> jax.Array:
    """The mean step of the error between neighbours, down plus across."""
    total = jnp.zeros(())
    for a, b in (np.s_[:, :, 1:], np.s_[:, :, :-1]), (np.s_[..., 1:], np.s_[..., :-1]):
        step, both = settled((error[a] - error[b], weight[a] * weight[b]))
        total += _mean(jnp.abs(step), both)
    return total


def ranking_loss(log_ratios: Array, order: Array, weight: Array) -> jax.Array:
    """Narihira et al.'s log(1 + exp(-J (L_i - L_j))), where an equal pair has both signs of J.

    Each is [B, N]; `order` is J, or 0 for equal. L is log reflectance times SHARPNESS.
    """
    margin = SHARPNESS * log_ratios
    terms = jax.nn.softplus(-margin) * (order >= 0) + jax.nn.softplus(margin) * (order <= 0)
    return ratio((terms * weight).sum(axis=-1), weight.sum(axis=-1)).mean()


LOSSES: dict[str, Loss] = {"paper": paper_loss, "direct": direct_loss, "relative": relative_loss}
