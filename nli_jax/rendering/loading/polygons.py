"""Cuts polygons into triangles, the same way whichever corner and direction they are listed from.

Two copies of a doubled face must share their diagonals, or they could not be merged.
"""

import mapbox_earcut
import numpy as np

from nli_jax.rendering.surface import weld


def triangulate(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """points: [N, 3], the corners of one polygon after another; sizes: [P], 3 or more each.

    Returns:
        [T, 3] indices into `points`, wound as their polygons are.
    """
    starts = np.cumsum(sizes) - sizes
    triangles = [starts[sizes == 3, None] + np.arange(3)]
    ids = weld(points) if sizes.max() > 3 else sizes
    for size in np.unique(sizes[sizes > 3]):
        first = starts[sizes == size, None]
        numbers = ids[first + np.arange(size)]
        lowest = numbers.argmin(axis=1, keepdims=True)
        before, after = (np.take_along_axis(numbers, (lowest + s) % size, 1) for s in (-1, 1))
        way = np.where(after <= before, 1, -1)
        ring = first + (lowest + way * np.arange(size)) % size
        cut = ring[np.arange(len(ring))[:, None, None], _cut(points[ring])]
        triangles.append(np.where(way[..., None] > 0, cut, cut[..., ::-1]).reshape(-1, 3))
    return np.concatenate(triangles)


def _cut(polygons: np.ndarray) -> np.ndarray:
    """[P, n, 3] -> [P, n - 2, 3] corner numbers: a fan where that stays inside, or else ears."""
    count, size, _ = polygons.shape
    spokes = polygons[:, 1:] - polygons[:, :1]
    areas = np.cross(spokes[:, :-1], spokes[:, 1:])
    normal = areas.sum(axis=1)
    cut = np.tile([(0, i, i + 1) for i in range(1, size - 1)], (count, 1, 1))
    for index in np.flatnonzero((np.einsum("pti,pi->pt", areas, normal) < 0).any(axis=1)):
        flat = np.delete(polygons[index], np.abs(normal[index]).argmax(), axis=1)
        ears = mapbox_earcut.triangulate_float64(
            np.ascontiguousarray(flat), np.array([size], np.uint32)
        )
        cut[index] = 0
        # Corners in the polygon's own order are wound as it is.
        cut[index, : len(ears) // 3] = np.sort(ears.reshape(-1, 3), axis=1)
    return cut
