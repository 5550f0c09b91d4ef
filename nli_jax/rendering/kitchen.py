"""A kitchen table of our own, for the supplement's test of objects inside a scene."""

import functools

import numpy as np
from scipy import interpolate

from nli_jax.imaging.exposure import exposure_gain
from nli_jax.imaging.layers import Layers
from nli_jax.rendering.lights import Environment, Light, lamp, random_sky, sphere_directions
from nli_jax.rendering.mesh import Mesh, merge
from nli_jax.rendering.noise import fractal
from nli_jax.rendering.shapes import grid_mesh, revolve, sphere_points
from nli_jax.rendering.shot import Camera, Material, Shot
from nli_jax.rendering.tracer import Quality
from nli_jax.rendering.tracer.painted import render_among

SUBJECTS = {
    "red pepper": Material("ggx", 0.05, 250),
    "orange pepper": Material("ggx", 0.05, 150),
    "kettle": Material("ggx", 0.15, 30),
    "mug": Material("ggx", 0.06, 300),
    "bowl": Material("ggx", 0.04, 60),
}
_VIEWS = ((-35, 22), (0, 14), (30, 35), (65, 20))
"""Degrees round from the front, and up."""
VIEWS = len(_VIEWS)


def photograph(subject: str, view: int, size: int) -> tuple[np.ndarray, Layers]:
    """One subject, framed and exposed as the paper's renders are: the picture and its layers."""
    things = _things()
    low, high = things[subject].bounds()
    scale = 1 / float(np.linalg.norm(high - low))
    placed = {name: thing.moved(scale, -(low + high) / 2 * scale) for name, thing in things.items()}
    own = placed.pop(subject)
    props = merge(list(placed.values()))

    turn, rise = np.radians(_VIEWS[view])
    way = np.array([np.sin(turn) * np.cos(rise), np.sin(rise), np.cos(turn) * np.cos(rise)])
    shot = Shot(Camera(2 * way), SUBJECTS[subject], (_daylight(),), view)
    image, truth = render_among(own, props, shot, Quality(size))
    gain = exposure_gain(image, truth.mask)
    return image * gain, truth._replace(
        shading=truth.shading * gain, specular=truth.specular * gain
    )


@functools.cache
def _daylight() -> Light:
    """A dim room, a window to the right, and a lamp overhead."""
    room = random_sky(np.random.default_rng(4))
    radiance = room.radiance * (0.3 / room.mean_luminance)
    for light in lamp(np.array([1, 0.7, 0.6]), 18, 1.5), lamp(np.array([-0.3, 1, 0.5]), 5):
        seen = light.seen_along(sphere_directions().reshape(-1, 3))
        radiance = radiance + 0.5 * seen.reshape(radiance.shape)
    return Light(Environment.of(radiance))


@functools.cache
def _things() -> dict[str, Mesh]:
    """In units of about ten centimetres, on a table at y = 0."""

    def at(mesh: Mesh, x: float, z: float, y: float = 0.0) -> Mesh:
        return mesh.moved(offset=np.array([x, y - mesh.bounds()[0][1], z]))

    lemon = _painted(grid_mesh(sphere_points(32) * (0.36, 0.26, 0.26)), (0.8, 0.62, 0.04))
    bowl = _turned([(0, 0.06), (0.5, 0.14), (0.86, 0.6), (0.93, 0.6), (0.55, 0.06), (0, 0)])
    mug = _turned(
        [
            (0, 0.08),
            (0.33, 0.1),
            (0.36, 0.5),
            (0.37, 0.9),
            (0.42, 0.9),
            (0.41, 0.5),
            (0.38, 0.02),
            (0, 0),
        ]
    )
    mug = merge([mug, _ring(0.25, 0.05).moved(offset=np.array([0.48, 0.47, 0]))])
    return {
        "red pepper": at(_pepper(1, (0.55, 0.025, 0.02)), -0.35, 1.0),
        "orange pepper": at(_pepper(2, (0.8, 0.25, 0.02)), 0.4, 0.5),
        "kettle": at(_kettle(), -0.3, -0.8),
        "mug": at(_banded(mug, (0.05, 0.15, 0.5), (0.8, 0.8, 0.75), 0.18), 1.35, -0.3),
        "bowl": at(_banded(bowl, (0.75, 0.7, 0.58), (0.4, 0.12, 0.05), 0.42), -1.9, 0.3),
        "lemons": merge(
            [at(lemon, -2.1, 0.2, 0.2), at(lemon, -1.6, 0.45, 0.27), at(lemon, 1.5, 0.5)]
        ),
        "room": _room(),
    }


def _painted(mesh: Mesh, colour: object) -> Mesh:
    return Mesh.of(mesh.corners, mesh.normals, np.asarray(colour))


def _banded(mesh: Mesh, first: tuple, second: tuple, height: float) -> Mesh:
    odd = mesh.corners[..., 1].mean(axis=1) // height % 2
    return _painted(mesh, np.where(odd[:, None, None], second, first))


def _turned(outline: list[tuple[float, float]]) -> Mesh:
    """A smooth curve through (radius, height) points, on a lathe."""
    curve = interpolate.PchipInterpolator(np.linspace(0, 1, len(outline)), outline)
    radius, height = curve(np.linspace(0, 1, 120)).T
    return grid_mesh(revolve(radius, height, 96))


def _ring(radius: float, thickness: float) -> Mesh:
    angle = np.linspace(0, 2 * np.pi, 16)
    points = revolve(radius + thickness * np.cos(angle), thickness * np.sin(angle), 48)
    return grid_mesh(points[..., [0, 2, 1]])


def _pepper(seed: int, colour: tuple) -> Mesh:
    ball = sphere_points(96)
    x, y, z = np.moveaxis(ball, -1, 0)
    lobes = np.abs(np.sin(2 * np.arctan2(z, x) + seed)) ** 0.6 * (1 - y**2) ** 0.3
    girth = 0.85 + 0.2 * lobes + 0.1 * y + 0.03 * fractal(np.random.default_rng(seed), ball, 0.4)
    height = y * (1.25 - 0.45 * y**8)
    body = grid_mesh(0.38 * np.stack([x * girth, height, z * girth], axis=-1))
    stalk = _turned([(0, 0.56), (0.045, 0.55), (0.035, 0.4), (0.1, 0.33), (0, 0.3)])
    return merge([_painted(body, colour), _painted(stalk, (0.08, 0.2, 0.03))])


def _kettle() -> Mesh:
    body = _turned([(0, 1.2), (0.35, 1.12), (0.7, 0.8), (0.88, 0.3), (0.8, 0.02), (0, 0)])
    spout = _turned([(0.08, 0.9), (0.11, 0.5), (0.2, 0)])
    lean = np.array([[0.7, -0.714, 0], [0.714, 0.7, 0], [0, 0, 1]])
    green = merge([body, spout.moved(offset=np.array([-0.6, 0.45, 0]), rotation=lean)])
    knob = grid_mesh(sphere_points(16) * 0.1 + (0, 1.27, 0))
    black = merge([knob, _ring(0.6, 0.055).moved(offset=np.array([0, 1.15, 0]))])
    return merge([_painted(green, (0.06, 0.33, 0.12)), _painted(black, (0.04, 0.04, 0.04))])


def _room() -> Mesh:
    """A wooden table, a tiled wall behind it, and a painted one to its left."""
    u, v = np.meshgrid(np.linspace(-1, 1, 81), np.linspace(-1, 1, 81))
    table = grid_mesh(np.stack([8 * u, 0 * u, 5 * v + 3], axis=-1))
    grain = fractal(np.random.default_rng(0), table.corners * (0.1, 1, 1), 1.0)
    tiles = grid_mesh(np.stack([8 * u, 2 * v + 2, 0 * u - 2], axis=-1))
    chequer = (tiles.corners.mean(axis=1)[:, :2] // 0.8).sum(axis=-1) % 2
    wall = grid_mesh(np.stack([0 * u - 5, 2 * v + 2, 3 * u + 1], axis=-1)[::80, ::80])
    return merge(
        [
            _painted(table, np.exp(0.25 * grain[..., None]).clip(max=1.8) * (0.42, 0.24, 0.11)),
            _painted(
                tiles, np.where(chequer[:, None, None], (0.75, 0.75, 0.7), (0.15, 0.35, 0.55))
            ),
            _painted(wall, (0.7, 0.45, 0.2)),
        ]
    )
