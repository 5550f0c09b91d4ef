"""Takes a network's small layers to the photograph's size, so that they add up to it exactly.

What is enlarged is a rule for dividing the image, not the layers. Near each pixel, log shading is
fitted as an affine function of the log diffuse colour (He et al.'s guided filter), so detail too
fine for the network goes to the layer that took the coarser detail there.
"""

import numpy as np
from scipy import ndimage

from nli_jax.imaging.layers import Layers
from nli_jax.imaging.resampling import resize
from nli_jax.inference.framing import View

WHITE_ALBEDO = 0.9
"""Nothing in one image fixes the albedo's scale. The brightest paint is given this."""

_WINDOW = 1.5
_RIDGE = 2e-3
_BLACK = 0.01
_BAND_PIXELS = 1 << 18


def full_size_layers(image: np.ndarray, mask: np.ndarray, view: View, small: Layers) -> Layers:
    """Outside the mask, albedo is the image, shading 1 and specular 0."""
    level = max(float(view.image[view.mask > 0].mean()), 1e-20)
    rule = view.spread(_fit_rule(view, small, level))
    albedo, shading, specular = image.copy(), np.ones_like(image), np.zeros_like(image)

    parts = [x[view.box] for x in (image, mask, albedo, shading, specular)]
    height, width = parts[1].shape
    step = max(1, _BAND_PIXELS // width)
    for top in range(0, height, step):
        rows = slice(top, min(height, top + step))
        pixels, cover, *layers = (x[rows] for x in parts)
        found = _apply_rule(resize(rule, (height, width), rows), pixels, cover[..., None], level)
        for layer, values in zip(layers, found, strict=True):
            layer[...] = values
    return Layers(albedo, shading, specular, mask)


def _fit_rule(view: View, small: Layers, level: float) -> np.ndarray:
    """[h, w, 9]: the specular's share of each channel, and log shading's slopes and offsets."""
    inside = view.mask > 0
    share = np.clip(small.specular / np.maximum(view.image, 1e-6 * level), 0, 1)
    diffuse = view.image * (1 - share)
    shading = np.maximum(
        small.shading, max(1e-3 * float(small.shading[inside].mean()), 1e-6 * level)
    )
    brightest = np.percentile((diffuse / shading).max(axis=-1)[inside], 99)
    shading = shading * (max(float(brightest), 1e-6) / WHITE_ALBEDO)
    guide, target = np.log(diffuse / level + _BLACK), np.log(shading)

    def blur(x: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(x, _WINDOW, truncate=2, axes=(0, 1))

    # Each pixel's least squares, from the local moments of the guide and of the grey target.
    weight = view.mask[..., None]
    both = np.concatenate([guide, target.mean(axis=-1, keepdims=True)], axis=-1)
    first, second = np.triu_indices(4)
    moments = blur(np.concatenate([both, both[..., first] * both[..., second]], axis=-1) * weight)
    moments /= np.maximum(blur(weight), 1e-6)
    spread = moments[..., 4:] - moments[..., first] * moments[..., second]
    rr, rg, rb, rt, gg, gb, gt, bb, bt, _ = np.moveaxis(spread, -1, 0).astype(np.float64)
    rr, gg, bb = rr + _RIDGE, gg + _RIDGE, bb + _RIDGE
    rows = np.array([[rr, rg, rb], [rg, gg, gb], [rb, gb, bb]])
    cofactors = np.cross(np.roll(rows, -1, axis=0), np.roll(rows, -2, axis=0), axis=1)
    slope = (cofactors * [rt, gt, bt]).sum(axis=1) / (rows[0] * cofactors[0]).sum(axis=0)
    slope = np.moveaxis(slope, 0, -1).astype(np.float32)
    # The offsets take up the rest, so at the network's own size the rule gives its shading exactly.
    offset = target - (slope * guide).sum(axis=-1, keepdims=True)
    return np.concatenate([share, slope, offset], axis=-1)


def _apply_rule(
    rule: np.ndarray, image: np.ndarray, cover: np.ndarray, level: float
) -> tuple[np.ndarray, ...]:
    share, slope, offset = np.split(rule, 3, axis=-1)
    specular = image * np.minimum(share * cover, 1)
    diffuse = image - specular
    detail = np.einsum("hwc,hwc->hw", slope, np.log(diffuse / level + _BLACK))[..., None]
    shading = np.exp(np.clip((detail + offset) * cover, -80, 80))
    albedo = diffuse / shading
    # What would take the albedo past 1 is light; the same factor for all channels keeps the hue.
    peak = np.maximum(np.maximum(albedo[..., :1], albedo[..., 1:2]), albedo[..., 2:])
    excess = np.where(cover > 0, np.maximum(peak, 1), 1)
    return albedo / excess, shading * excess, specular
