"""What the two tracers have in common."""

from typing import NamedTuple, Protocol

import numpy as np

from nli_jax.rendering.shot import Camera, Shot

MAX_BOUNCES = 8


class Hits(NamedTuple):
    """The N camera rays that met the mesh, in order of their pixels; P pixels have any.

    Attributes:
        pixels: [P] row-major indices into the picture.
        first: [P] where each pixel's rays start.
        rays: [P] how many each has.
        face: [N].
        barycentric: [2, N] the weights of corners 1 and 2.
    """

    pixels: np.ndarray
    first: np.ndarray
    rays: np.ndarray
    face: np.ndarray
    barycentric: np.ndarray

    @classmethod
    def of(cls, pixel: np.ndarray, face: np.ndarray, barycentric: np.ndarray) -> "Hits":
        """From each ray's pixel, [N] and ascending."""
        first = np.flatnonzero(np.diff(pixel, prepend=-1))
        return cls(pixel[first], first, np.diff(first, append=len(pixel)), face, barycentric)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Averages over each pixel's rays: [..., N] -> [..., P]."""
        return np.add.reduceat(values, self.first, axis=-1, dtype=np.float32) / self.rays


class Tracer(Protocol):
    """Traces one mesh."""

    def look(self, camera: Camera, size: int, grid: int) -> Hits:
        """Casts grid x grid rays through each pixel."""

    def light(self, shot: Shot, hits: Hits, size: int, samples: int) -> np.ndarray:
        """Diffuse and specular radiance at the pixels, before gains: [2, lights, P, 3]."""
