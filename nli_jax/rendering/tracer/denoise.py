"""An edge-avoiding a-trous filter. Shading and specular hold no texture, so they filter well."""

from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

_STRIDES = (1, 2)
_TAPS = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)]
_NORMAL_WIDTH = 0.3
_PLANE_WIDTH = 0.01
_NOISE_WIDTH = 3.0


def grey(colour: Any) -> Any:
    """Not `dr.mean`, which writes the array's length into the kernel and so compiles a new one."""
    return (colour.x + colour.y + colour.z) / 3


class Denoiser:
    """Averages neighbours that lie on the same surface and differ by no more than their noise."""

    def __init__(self, pixels: np.ndarray, size: int, position: Any, normal: Any) -> None:
        """pixels: [P] row-major indices into a size x size picture; position, normal: P vectors."""
        border = max(_STRIDES)
        width = size + 2 * border
        places = (pixels // size + border) * width + pixels % size + border
        slots = np.full(width * width, -1, np.int32)
        slots[places] = np.arange(len(pixels))
        slot, place = mi.Int32(slots), mi.Int32(places.astype(np.int32))

        self._passes = []
        for stride in _STRIDES:
            taps = []
            for y, x in _TAPS:
                other = dr.gather(mi.Int32, slot, place + (y * width + x) * stride)
                index = mi.UInt32(dr.maximum(other, 0))
                turn = dr.squared_norm(dr.gather(mi.Vector3f, normal, index) - normal)
                step = dr.dot(dr.gather(mi.Vector3f, position, index) - position, normal)
                likeness = dr.exp(-turn / _NORMAL_WIDTH**2 - dr.square(step / _PLANE_WIDTH))
                taps.append((index, dr.select(other >= 0, likeness * 0.6 ** (abs(y) + abs(x)), 0)))
            self._passes.append(taps)
        dr.eval(self._passes)

    def __call__(self, layers: list[np.ndarray]) -> np.ndarray:
        """layers: [4, P] each, the colour and the variance of its grey. Gives [layers, P, 3]."""
        return np.stack([self._filter(layer).numpy().T for layer in layers])

    def _filter(self, layer: np.ndarray) -> Any:
        colour = mi.Color3f(*(mi.Float(row) for row in layer[:3]))
        variance = mi.Float(layer[3])
        for taps in self._passes:
            dr.eval(colour, variance)
            level, total, spread = grey(colour), mi.Color3f(colour), mi.Float(0)
            for index, likeness in taps:
                other, noise = (
                    dr.gather(mi.Color3f, colour, index),
                    dr.gather(mi.Float, variance, index),
                )
                gap = dr.square(grey(other) - level) / (
                    _NOISE_WIDTH**2 * (variance + noise) + 1e-20
                )
                # The same share flows both ways, so no light is lost, as it is by normalising.
                share = likeness * dr.exp(-gap) / 2.2**2
                total += (other - colour) * share
                spread += share
            colour, variance = total, variance * dr.square(1 - 0.7 * spread)
        return colour
