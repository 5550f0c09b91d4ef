"""Random fields, for shapes, paints and skies."""

import numpy as np
from scipy import spatial


def waves(rng: np.random.Generator, points: np.ndarray, frequency: float) -> np.ndarray:
    """A smooth field of unit variance and about `frequency` cycles a unit: [..., D] -> [...]."""
    count = 24
    wavevectors = rng.normal(0, 2 * np.pi * frequency / np.sqrt(3), (points.shape[-1], count))
    phases = rng.uniform(0, 2 * np.pi, count).astype(np.float32)
    angles = points.astype(np.float32) @ wavevectors.astype(np.float32) + phases
    return np.sin(angles) @ np.full(count, np.sqrt(2 / count), np.float32)


def fractal(
    rng: np.random.Generator, points: np.ndarray, frequency: float, octaves: int = 3
) -> np.ndarray:
    """Octaves of `waves`, each twice as fine and about half as strong; unit variance."""
    gains = rng.uniform(0.35, 0.7) ** np.arange(octaves)
    gains /= np.linalg.norm(gains)
    return np.sum([float(g) * waves(rng, points, frequency * 2**i) for i, g in enumerate(gains)], 0)


def cells(
    rng: np.random.Generator, points: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Voronoi cells round `count` of the points.

    Returns each point's distances to its two nearest centres, [..., 2], and its cell, [...].
    """
    flat = points.reshape(-1, points.shape[-1])
    distance, index = spatial.KDTree(flat[rng.integers(len(flat), size=count)]).query(points, k=2)
    return distance, index[..., 0]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
