"""Procedural objects: lumps, figurines, statues, boxes, pots, tubes and crumpled sheets."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import interpolate
from scipy.spatial.transform import Rotation

from nli_jax.rendering.mesh import Mesh, merge, normalised
from nli_jax.rendering.noise import cells, fractal, log_uniform, waves
from nli_jax.rendering.paints import random_paint
from nli_jax.rendering.surface import agreeing_normals

Generator = np.random.Generator


def random_shape(rng: Generator, kind: str) -> Mesh:
    """A painted object of one of `SHAPES`' kinds, or a "statue"; centred and of unit size."""
    return _KINDS[kind](rng).centred()


def repaint(rng: Generator, mesh: Mesh) -> Mesh:
    """Projects a random paint on to a mesh, like a slide, from the best of three sides."""
    low, high = mesh.bounds()
    frame = Rotation.random(rng=rng).as_matrix() if rng.random() < 0.5 else np.eye(3)
    local = (mesh.corners - low) @ frame * (log_uniform(rng, 0.7, 1.5) / (high - low).max())
    facing = np.abs(mesh.normals.sum(axis=1) @ frame)
    # Favouring one axis keeps the seams, where the projection changes, few.
    axis = np.argmax(facing * rng.permutation([1.0, 1.0, 3.0]), axis=1)
    kept = np.array([[2, 1], [0, 2], [0, 1]])[axis][:, None]
    return mesh.painted(random_paint(rng), np.take_along_axis(local, kept, axis=2))


def grid_mesh(points: np.ndarray) -> Mesh:
    """Two white triangles for each cell of a grid of points, [rows, columns, 3]."""
    normals = _triangles(_grid_normals(points))
    corners = _triangles(points)
    return Mesh.of(corners, agreeing_normals(corners, normals))


def sphere_points(rows: int) -> np.ndarray:
    """A latitude-longitude grid on the unit sphere: [rows, 2 rows - 1, 3]."""
    polar = np.linspace(0, np.pi, rows)
    return revolve(np.sin(polar), np.cos(polar), 2 * rows - 1)


def _triangles(grid: np.ndarray) -> np.ndarray:
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, grid.shape[-1])


def _grid_normals(points: np.ndarray) -> np.ndarray:
    across = np.gradient(points, axis=1)
    if np.allclose(points[:, 0], points[:, -1], atol=1e-4):
        across[:, 0] = across[:, -1] = across[:, 0] + across[:, -1]
    return normalised(np.cross(across, np.gradient(points, axis=0)))


def _unit_grid(rows: int, columns: int) -> np.ndarray:
    return np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(1, 0, rows)), axis=-1)


def revolve(radius: np.ndarray, height: np.ndarray, columns: int) -> np.ndarray:
    """An outline, [rows] each, turned round the Y axis: [rows, columns, 3]."""
    angle = np.linspace(0, 2 * np.pi, columns)
    radius, height = radius[:, None], height[:, None] + 0 * angle
    return np.stack([radius * np.cos(angle), height, radius * np.sin(angle)], axis=-1)


def _wrapped(rng: Generator, points: np.ndarray, repeats: int = 1) -> Mesh:
    """A grid whose paint follows its rows and columns, as a label or a printed sheet does."""
    uv = _triangles(_unit_grid(*points.shape[:2]) * (repeats, 1))
    return grid_mesh(points).painted(random_paint(rng), uv)


def _embossed(
    rng: Generator,
    points: np.ndarray,
    chance: float,
    frequencies: tuple[float, float] = (1.2, 6),
    depths: tuple[float, float] = (0.01, 0.07),
) -> np.ndarray:
    """Relief on a surface of radius about 1: ripples, grooves, fur, scales or dimples."""
    if rng.random() > chance:
        return points
    frequency = log_uniform(rng, *frequencies)
    kind = rng.integers(4)
    if kind == 0:
        relief = fractal(rng, points, frequency, 2)
    elif kind == 1:
        relief = np.minimum(np.abs(waves(rng, points, frequency / 2)), rng.uniform(0.3, 1)) * 3
    elif kind == 2:
        relief = waves(
            rng, points @ Rotation.random(rng=rng).as_matrix() * (0.3, 1.5, 1.5), frequency
        )
    else:
        distance, _ = cells(rng, points, max(2, int(25 * frequency**2)))
        relief = np.tanh((distance[..., 1] - distance[..., 0]) * frequency * 4) * rng.choice(
            [-3, 3]
        )
    patchy = np.clip(waves(rng, points, 0.5) + rng.uniform(0.3, 2), 0, 1)
    depth = log_uniform(rng, *depths) / frequency
    return points + _grid_normals(points) * (relief * patchy * depth)[..., None]


def _lump_points(rng: Generator, rows: int, relief: float) -> np.ndarray:
    sphere = sphere_points(rows)
    bulge = fractal(rng, sphere, log_uniform(rng, 0.25, 0.7), 2) * log_uniform(rng, 0.02, 0.25)
    points = sphere * np.exp(bulge)[..., None] * rng.uniform(0.6, 1.2, 3)
    return _embossed(rng, points, relief) @ Rotation.random(rng=rng).as_matrix()


def _lump(rng: Generator) -> Mesh:
    return repaint(rng, grid_mesh(_lump_points(rng, 128, 0.6)))


def _figurine(rng: Generator, carved: bool = False) -> Mesh:
    """A `carved` one also has fine, deep relief, as fur or scales, on a finer mesh."""

    def part(rows: int, relief: float, size: float) -> np.ndarray:
        if not carved:
            return _lump_points(rng, rows, relief)
        points = _lump_points(rng, rows * 7 // 4, relief)
        return _embossed(rng, points, 0.9, (3.5 * size, 10 * size), (0.03, 0.1))

    body = part(96, 0.8, 1) * (1.2, 0.9, 0.8)
    parts = [grid_mesh(body)]
    for _ in range(rng.integers(3, 10)):
        root = body[rng.integers(10, len(body) - 10), rng.integers(body.shape[1])]
        size = log_uniform(rng, 0.15, 0.6)
        limb = part(24 + int(70 * size), 0.6, 1.3 * size) * (log_uniform(rng, 1, 1 / size), 1, 1)
        parts.append(grid_mesh(limb * size @ Rotation.random(rng=rng).as_matrix() + root))
    if rng.random() < 0.3:
        return merge([repaint(rng, merge(parts[i::3])) for i in range(3)])
    return repaint(rng, merge(parts))


def _box(rng: Generator) -> Mesh:
    parts = []
    for index in range(rng.choice([1, 1, 1, 2, 4])):
        sphere = sphere_points(97)
        power = log_uniform(rng, 4, 60)
        box = sphere / (np.abs(sphere) ** power).sum(axis=-1, keepdims=True) ** (1 / power)
        box = _embossed(rng, box * rng.uniform(0.25, 1, 3), 0.25)
        box += fractal(rng, box, 0.5)[..., None] * sphere * log_uniform(rng, 0.001, 0.03)
        parts.append(repaint(rng, grid_mesh(box + rng.normal(0, 0.6, 3) * (index > 0))))
    return merge(parts)


def _pot(rng: Generator) -> Mesh:
    knots = int(rng.integers(2, 8))
    radii = np.exp(np.cumsum(rng.normal(0, 0.3, knots)))
    way = np.linspace(0, 1, 100)
    radius = interpolate.PchipInterpolator(np.linspace(0, 1, knots), radii / radii.max())(way)
    radius += np.tanh(4 * np.sin(way * log_uniform(rng, 5, 60))) * log_uniform(rng, 0.0005, 0.02)
    height = (1 - way) * log_uniform(rng, 0.6, 4)
    hollow = rng.random() < 0.6
    inside = (radius[::-3] * 0.93, height[::-3] * 0.97 + 0.03 * height[0]) if hollow else ([], [])
    radius = np.concatenate([[0], inside[0], radius[:1] * 0.97, radius, radius[-1:] * 0.97, [0]])
    lid = 0.03 * height[0] if hollow else height[0]
    height = np.concatenate([[lid], inside[1], height[:1] + 0.01, height, [-0.01, -0.01]])
    pot = _wrapped(rng, _embossed(rng, revolve(radius, height, 160), 0.2), 2)
    if rng.random() < 0.3:
        angle = np.linspace(0, 2 * np.pi, 24)
        ring = revolve(0.45 + 0.08 * np.cos(angle), 0.08 * np.sin(angle), 64)[..., [0, 2, 1]]
        pot = merge([pot, repaint(rng, grid_mesh(ring + np.array([1, height.max() / 2, 0])))])
    return pot


def _tube(rng: Generator) -> Mesh:
    knots = int(rng.integers(3, 9))
    way = np.linspace(0, 1, 240)
    spine = interpolate.CubicSpline(np.linspace(0, 1, knots), rng.normal(0, 0.7, (knots, 3)))
    tangent = normalised(spine(way, 1))
    sideways = [rng.normal(size=3)]
    for direction in tangent:
        sideways.append(normalised(sideways[-1] - direction * (direction @ sideways[-1])))
    first = np.array(sideways[1:])
    radius = log_uniform(rng, 0.15, 0.45) * np.exp(0.2 * waves(rng, way[:, None], 2))
    circle = revolve(radius * (1 - np.abs(2 * way - 1) ** 12) ** 0.5, 0 * way, 64)
    around = circle[..., :1] * first[:, None] + circle[..., 2:] * np.cross(tangent, first)[:, None]
    return repaint(rng, grid_mesh(_embossed(rng, spine(way)[:, None] + around, 0.4)))


def _sheet(rng: Generator) -> Mesh:
    flat = _unit_grid(160, 160) * 2 - 1
    height = waves(rng, flat, 0.35) * log_uniform(rng, 0.03, 0.3)
    if rng.random() < 0.65:
        depth = log_uniform(rng, 0.15, 0.7)
        for count in (8, 40, 200)[: rng.integers(2, 4)]:
            # Heights that are linear between random points meet in straight folds, as paper does.
            folds = np.concatenate(
                [rng.uniform(-1.1, 1.1, (count, 2)), _unit_grid(2, 2).reshape(4, 2) * 4 - 2]
            )
            facets = interpolate.LinearNDInterpolator(folds, rng.normal(size=len(folds)))
            height += facets(flat) * depth * 0.6 / np.sqrt(count)
    else:
        drape = flat * (1, log_uniform(rng, 0.15, 1)) + 0.1 * waves(rng, flat, 0.6)[..., None]
        frequency = log_uniform(rng, 0.8, 3)
        height += fractal(rng, drape, frequency, 2) * log_uniform(rng, 0.03, 0.12) / frequency
    points = np.stack([flat[..., 0], height, flat[..., 1] * rng.uniform(0.7, 1)], axis=-1)
    tilt = Rotation.from_euler("x", rng.uniform(0, 50), degrees=True).as_matrix()
    return _wrapped(rng, points @ tilt)


SHAPES: dict[str, Callable[[Generator], Mesh]] = {
    "figurine": _figurine,
    "sheet": _sheet,
    "lump": _lump,
    "pot": _pot,
    "box": _box,
    "tube": _tube,
}
"""The kinds that are light enough to stand about in a scene."""

_KINDS: dict[str, Callable[[Generator], Mesh]] = {
    **SHAPES,
    "statue": functools.partial(_figurine, carved=True),
}
