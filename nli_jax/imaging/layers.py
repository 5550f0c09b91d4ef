"""The one type that the renderer makes, a model predicts and the metrics compare."""

from typing import Any, NamedTuple

type Array = Any
"""A NumPy array, or a JAX array on a device."""


class Layers(NamedTuple):
    """An image as `albedo * shading + specular`, in linear RGB.

    Attributes:
        albedo: [..., H, W, 3].
        shading: [..., H, W, 3], >= 0.
        specular: [..., H, W, 3], >= 0.
        mask: [..., H, W], in 0..1: how much of each pixel the object covers.
    """

    albedo: Array
    shading: Array
    specular: Array
    mask: Array

    def compose(self) -> Array:
        """The image that the layers add up to: [..., H, W, 3]."""
        return self.albedo * self.shading + self.specular


LAYER_NAMES = ("albedo", "shading", "specular")
