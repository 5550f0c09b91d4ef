"""Light from far away: photographed maps, procedural skies and lamps are one kind of thing."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from nli_jax.errors import InputError
from nli_jax.imaging.colour import luminance
from nli_jax.imaging.reading import read_picture
from nli_jax.imaging.resampling import resize
from nli_jax.rendering.mesh import normalised
from nli_jax.rendering.noise import fractal, log_uniform
from nli_jax.rendering.paints import random_colour
from nli_jax.rendering.texturing import Atlas

MAP_ROWS = 256
MAX_BACKDROP_ROWS = 512


@dataclasses.dataclass(frozen=True, eq=False)
class Environment:
    """A latitude-longitude map, linear, with its top row straight up.

    Attributes:
        radiance: [MAP_ROWS, 2 MAP_ROWS, 3], which lights the scene. A texel is far narrower than
            any lobe, and with one size every map runs the same kernel.
        backdrop: a copy that may be finer, for the camera to see.
    """

    radiance: np.ndarray
    backdrop: Atlas
    backdrop_rows: int

    @classmethod
    def of(cls, radiance: np.ndarray) -> "Environment":
        """From a [rows, columns, 3] map of any size."""
        rows = int(np.clip(len(radiance), MAP_ROWS, MAX_BACKDROP_ROWS))
        backdrop = resize(radiance.astype(np.float32), (rows, 2 * rows))
        return cls(resize(backdrop, (MAP_ROWS, 2 * MAP_ROWS)), Atlas([backdrop]), rows)

    @functools.cached_property
    def mean_luminance(self) -> float:
        """Over the sphere."""
        area = np.sin((np.arange(len(self.radiance)) + 0.5) * np.pi / len(self.radiance))
        return float(np.average(luminance(self.radiance).mean(axis=1), weights=area))


@dataclasses.dataclass(frozen=True, eq=False)
class Light:
    """An environment, turned by a [3, 3] rotation and multiplied by a gain."""

    environment: Environment
    rotation: np.ndarray = dataclasses.field(default_factory=lambda: np.eye(3))
    gain: float = 1.0

    def seen_along(self, directions: np.ndarray) -> np.ndarray:
        """The radiance that arrives from unit directions: [N, 3] -> [N, 3]."""
        x, y, z = self.rotation.T.astype(np.float32) @ directions.T
        rows = self.environment.backdrop_rows
        # As in Mitsuba, the centres of the first and last rows lie on the poles.
        row = np.arccos(np.clip(y, -1, 1)) * ((rows - 1) / np.pi) + 0.5
        u = np.arctan2(x, -z) / (2 * np.pi)
        return self.environment.backdrop.sample(0, u, -row / rows).T * self.gain


def read_environment(path: Path) -> Environment:
    """Reads a latitude-longitude HDR or EXR file, keeping its exposure."""
    radiance = read_picture(path).rgb
    rows, columns = radiance.shape[:2]
    if abs(columns - 2 * rows) > max(2, rows // 50):
        raise InputError(
            f"{path} is {columns}x{rows}; a latitude-longitude map is twice as wide as high"
        )
    if not radiance.any():
        raise InputError(f"{path} is black: it gives no light")
    return Environment.of(radiance)


def turn_about_up(degrees: float) -> np.ndarray:
    """A rotation round the vertical axis."""
    return Rotation.from_euler("y", degrees, degrees=True).as_matrix()


@functools.cache
def sphere_directions() -> np.ndarray:
    """Where each texel of a procedural map looks: [rows, 2 rows, 3]."""
    polar = np.linspace(0, np.pi, MAP_ROWS)[:, None]
    azimuth = (np.arange(2 * MAP_ROWS) + 0.5) * np.pi / MAP_ROWS
    x, z = np.sin(polar) * np.sin(azimuth), -np.sin(polar) * np.cos(azimuth)
    return np.stack([x, np.cos(polar) + 0 * azimuth, z], axis=-1).astype(np.float32)


def _panel(directions: np.ndarray, degrees: float, aspect: float | None) -> np.ndarray:
    """A disc of that radius round +Z, or a rectangle if it has an aspect; 0..1."""
    x, y, z = np.moveaxis(directions, -1, 0)
    reach = np.hypot(x, y) if aspect is None else np.maximum(np.abs(x), np.abs(y) * aspect)
    return np.clip((degrees - np.degrees(np.arctan2(reach, z))) * MAP_ROWS / 180 + 0.5, 0, 1)


def _aim(direction: np.ndarray) -> np.ndarray:
    """A rotation that takes +Z to a direction and keeps +Y as upright as it can."""
    forward = normalised(np.asarray(direction, float))
    right = normalised(np.cross((1e-6, 1, 0), forward))
    return np.stack([right, np.cross(forward, right), forward], axis=1)


@functools.cache
def _lamp_map(degrees: float, aspect: float | None) -> Environment:
    return Environment.of(
        _panel(sphere_directions(), degrees, aspect)[..., None].repeat(3, axis=-1)
    )


def lamp(direction: np.ndarray, degrees: float, aspect: float | None = None) -> Light:
    """A white lamp of that angular radius. A small one gives shading 1 where it falls squarely."""
    environment = _lamp_map(degrees, aspect)
    return Light(environment, _aim(direction), 0.25 / environment.mean_luminance)


def random_lamp(rng: np.random.Generator, direction: np.ndarray) -> Light:
    """Anything from a bare bulb to a soft box or a strip light."""
    degrees = float(rng.choice([2, 3, 4, 6, 9, 14, 22]))
    return lamp(direction, degrees, (None, None, 1.0, 3.0)[rng.integers(4)])


def random_sky(rng: np.random.Generator) -> Environment:
    """Outdoors, with clouds, a skyline and often a sun; or a room with windows and lamps."""
    directions = sphere_directions()
    coarse = directions[::4, ::4]

    def tint(strength: float) -> np.ndarray:
        colour = random_colour(rng) ** strength
        return colour / luminance(colour)

    def mottle(frequency: float) -> np.ndarray:
        return resize(fractal(rng, coarse, frequency)[..., None], directions.shape[:2])

    def source(low: float, degrees: float, aspect: float | None, power: float) -> np.ndarray:
        rise, azimuth = rng.uniform(low, 0.95), rng.uniform(0, 2 * np.pi)
        level = np.sqrt(1 - rise**2)
        aim = _aim(np.array([level * np.cos(azimuth), rise, level * np.sin(azimuth)]))
        shape = _panel(directions @ aim.astype(np.float32), degrees, aspect)[..., None]
        warmth = np.exp(rng.normal(0.03, 0.12) * np.array([1, 0, -1.3]))
        return shape * (warmth * power / shape.mean()).astype(np.float32)

    up = directions[..., 1:2]
    if rng.random() < 0.45:
        blue = np.array([0.6, 1.0, 1.7], np.float32) ** rng.uniform(0, 1.1)
        clouds = np.clip(mottle(0.8) + rng.uniform(-1, 1), 0, 1)
        sky = (blue + (1.8 - blue) * clouds) * (1.3 - 0.5 * up)
        ground = tint(0.3) * log_uniform(rng, 0.08, 0.5) * np.exp(0.4 * mottle(2))
        radiance = np.where(up > 0.1 + 0.12 * mottle(1), sky, ground)
        if rng.random() < 0.6:
            radiance += source(0.15, 1.5, None, log_uniform(rng, 0.2, 2.5))
    else:
        walls = tint(0.15) * (1 + 0.5 * up) * np.exp(0.6 * mottle(0.8))
        radiance = np.where(mottle(0.7) > 0.6, tint(0.4) * 0.4, walls) * log_uniform(rng, 0.1, 0.8)
        for _ in range(rng.integers(1, 6)):
            aspect = log_uniform(rng, 0.6, 4) if rng.random() < 0.7 else None
            radiance += source(0.0, log_uniform(rng, 3, 28), aspect, log_uniform(rng, 0.1, 0.6))
    return Environment.of(radiance)
