"""What the two tracers have in common."""

import dataclasses
from typing import NamedTuple, Protocol

import numpy as np

from nli_jax.errors import InputError
from nli_jax.rendering.shot import Camera, Shot

MAX_BOUNCES = 8
MAX_SIZE = 2048


@dataclasses.dataclass(frozen=True)
class Quality:
    """How finely to render.

    Attributes:
        size: the picture's width and height.
        grid: albedo and masks average grid x grid camera rays a pixel.
        samples: paths a pixel on the fast tracer, which then denoises.
        stock_samples: the same on Mitsuba's own, which does not.
        highlight_samples: the fast tracer's paths where the specular is noisiest; 0 for no more.
    """

    size: int = 256
    grid: int = 4
    samples: int = 32
    stock_samples: int = 256
    highlight_samples: int = 256

    def __post_init__(self) -> None:
        if not 0 < self.size <= MAX_SIZE:
            raise InputError(f"a render may be 1 to {MAX_SIZE} pixels wide, not {self.size}")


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

    def look(self, camera: Camera, quality: Quality) -> Hits:
        """Casts grid x grid rays through each pixel."""

    def light(self, shot: Shot, hits: Hits, quality: Quality) -> np.ndarray:
        """Diffuse and specular radiance at the pixels, before gains: [2, lights, P, 3]."""
