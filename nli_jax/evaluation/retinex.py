"""Grey and colour Retinex, with the thresholds of Grosse et al. (2009)."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from nli_jax.imaging.layers import Layers

_WHITE, _FLOOR = 257, 3
_GREY_STEP = 0.3728
_BRIGHTNESS_STEP, _COLOUR_STEP = 1.0, 0.075


def retinex(image: np.ndarray, mask: np.ndarray, colour: bool) -> Layers:
    """Large steps in the log image are paint, and the rest is shading. There is no specular."""
    inside = mask > 0
    pixels = image[inside].astype(float) * _WHITE
    grey = np.maximum(pixels.mean(axis=-1), _FLOOR)
    differences = _differences(inside)
    steps = differences @ np.log(grey)
    if colour:
        change = differences @ np.log(np.maximum(pixels, _FLOOR))
        brightness = change.mean(axis=-1, keepdims=True)
        paint = np.abs(brightness[:, 0]) > _BRIGHTNESS_STEP
        paint |= np.linalg.norm(change - brightness, axis=-1) > _COLOUR_STEP
    else:
        paint = np.abs(steps) > _GREY_STEP

    # The faint ridge settles the free constant of each separate part of the mask.
    system = differences.T @ differences + 1e-9 * sparse.eye_array(len(grey))
    solver = linalg.splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    reflectance = np.exp(solver.solve(differences.T @ (steps * paint)))
    shading = np.ones_like(image)
    shading[inside] = (grey / reflectance / _WHITE)[:, None]
    return Layers(image / shading, shading, np.zeros_like(image), mask)


def _differences(inside: np.ndarray) -> sparse.csr_array:
    """From the mask's pixels, in order, to the step between each two that are neighbours."""
    index = np.where(inside, inside.cumsum().reshape(inside.shape) - 1, -1)
    pairs = np.concatenate([np.dstack([i[1:], i[:-1]]).reshape(-1, 2) for i in (index, index.T)])
    pairs = pairs[pairs.min(axis=1) >= 0]
    entries = np.tile([1.0, -1.0], len(pairs)), pairs.ravel(), 2 * np.arange(len(pairs) + 1)
    return sparse.csr_array(entries, shape=(len(pairs), int(inside.sum())))
