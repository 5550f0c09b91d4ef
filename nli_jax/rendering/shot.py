"""Everything about one picture of a mesh: the camera, the material and the lights."""

import dataclasses
from typing import Literal

import numpy as np

from nli_jax.rendering.lights import Light
from nli_jax.rendering.mesh import normalised

Lobe = Literal["phong", "ggx"]


@dataclasses.dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole that looks at the origin, Y up, through a square frame `fov` degrees wide."""

    position: np.ndarray
    fov: float = 34.0

    def axes(self) -> np.ndarray:
        """Unit vectors to the right, downwards and forwards, as rows."""
        forward = normalised(-np.asarray(self.position, float))
        right = normalised(np.cross(forward, (0, 1, 1e-9)))
        return np.stack([right, np.cross(forward, right), forward])

    def frame(self) -> np.ndarray:
        """`axes`, scaled so that (x, y, 1) @ frame spans the picture for x and y in -1..1."""
        half = np.tan(np.radians(self.fov) / 2)
        return self.axes() * [[half], [half], [1]]

    def directions(self, size: int) -> np.ndarray:
        """Unit vectors through the pixels' centres: [size * size, 3]."""
        across = (np.arange(size, dtype=np.float32) + 0.5) * (2 / size) - 1
        right, down, forward = self.frame().astype(np.float32)
        rays = across[:, None] * right + (across[:, None] * down + forward)[:, None]
        return normalised(rays.reshape(-1, 3))


@dataclasses.dataclass(frozen=True)
class Material:
    """One white specular lobe for the whole object, over a diffuse base that keeps 1 - ks.

    Attributes:
        lobe: the paper's modified Phong, or GGX with a dielectric's Fresnel term.
        ks: the share of light that the lobe reflects, seen head-on.
        exponent: Phong's n. GGX takes the roughness that gives a highlight as wide.
        bounce: the albedo with which the surface passes light on to itself. The paper's shading
            is that of a white object, 1; painted things have darker hollows.
    """

    lobe: Lobe = "phong"
    ks: float = 0.1
    exponent: float = 100.0
    bounce: float = 1.0

    @property
    def roughness(self) -> float:
        """Microfacet alpha. A half vector turns half as far as the mirror direction: hence 4 n."""
        return float(np.sqrt(2 / (4 * self.exponent + 2)))

    @property
    def ior(self) -> float:
        """The index of refraction whose head-on reflectance is ks."""
        return float((1 + np.sqrt(self.ks)) / (1 - np.sqrt(self.ks)))

    @property
    def diffuse(self) -> float:
        """The reflectance that shading is traced with; dividing by `bounce` gives the layer."""
        return (1 - self.ks) * self.bounce


@dataclasses.dataclass(frozen=True, eq=False)
class Shot:
    """The layers are traced under each light apart. The first light is also the background."""

    camera: Camera
    material: Material
    lights: tuple[Light, ...]
    seed: int = 0
