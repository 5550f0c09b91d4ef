"""Renders objects into records. This runs in worker processes, and imports neither TFDS nor JAX."""

import dataclasses
import functools
import os
import threading
import time
from typing import Any, NamedTuple

import numpy as np

from nli_jax.data.catalogue import Item, Map, stable_hash
from nli_jax.rendering.protocols import Protocol, Stage
from nli_jax.rendering.tracer import Renderer

Record = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Task:
    """Some views of one object: each has a number and a map."""

    item: Item
    views: tuple[tuple[int, Map], ...]
    protocol: Protocol


class Rendered(NamedTuple):
    records: list[Record]
    missing_files: list[str]
    tracer: str


_variant: str | None = None


def start_worker(variant: str) -> None:
    """Takes the parent's choice of variant, and makes this process end when the parent does."""
    global _variant
    _variant = variant
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@functools.lru_cache(maxsize=1)
def _set_up(item: Item, protocol: Protocol) -> tuple[Stage, Renderer, list[str]]:
    mesh, missing = item.load()
    stage = Stage(mesh, protocol, stable_hash("stage", item.name))
    return stage, Renderer(stage.mesh, _variant), missing


def render_task(task: Task) -> Rendered:
    stage, renderer, missing = _set_up(task.item, task.protocol)
    records = []
    for view, source in task.views:
        environment = source.load()
        # Maps come at any exposure; at this one the shading is near 1, where float16 is finest.
        shot = stage.shot(view, environment, 1 / environment.mean_luminance)
        render = renderer.render(shot, task.protocol.quality)
        peak = np.finfo(np.float16).max
        record: Record = {
            k: np.minimum(v, peak).astype(np.float16) for k, v in render._asdict().items()
        }
        record |= {
            "category": task.item.category,
            "object": task.item.name,
            "envmap": source.name,
            "view": {
                "index": view,
                "position": shot.camera.position.astype(np.float32),
                "fov": shot.camera.fov,
            },
            "material": dataclasses.asdict(shot.material),
        }
        records.append(record)
    return Rendered(records, missing, renderer.name)
