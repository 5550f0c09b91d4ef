"""Works through a large image a few rows at a time, on every core."""

import os
from collections.abc import Callable
from concurrent import futures

_BAND_PIXELS = 1 << 17


def bands(height: int, width: int) -> list[slice]:
    """Runs of rows whose temporary arrays fit in a cache."""
    step = max(1, _BAND_PIXELS // width)
    return [slice(top, min(height, top + step)) for top in range(0, height, step)]


def in_bands(work: Callable[[slice], object], shape: tuple[int, ...]) -> None:
    parts = bands(*shape[:2])
    if len(parts) == 1:
        work(parts[0])
        return
    with futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(work, parts))
