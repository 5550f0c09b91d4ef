"""Hands our meshes and maps to Mitsuba."""

import functools
from typing import Any

import mitsuba as mi
import numpy as np

from nli_jax.rendering.lights import Environment
from nli_jax.rendering.mesh import Mesh

# It warns of each degenerate triangle's normal, which we replace anyway.
mi.set_log_level(mi.LogLevel.Error)


def mitsuba_mesh(mesh: Mesh, bsdf: Any = None) -> Any:
    """A shape in the current variant, with normals only if a BSDF is to use them."""
    properties = mi.Properties()
    if bsdf is not None:
        properties["bsdf"] = bsdf
    shape = mi.Mesh(
        "mesh", 3 * len(mesh), len(mesh), properties, has_vertex_normals=bsdf is not None
    )
    buffers = mi.traverse(shape)
    buffers["vertex_positions"] = mesh.corners.ravel()
    buffers["faces"] = np.arange(3 * len(mesh), dtype=np.uint32)
    buffers.update()
    if bsdf is not None:
        # Apart, because new positions make Mitsuba work out normals of its own.
        buffers["vertex_normals"] = mesh.normals.ravel()
        buffers.update()
    return shape


def envmap_plugin(environment: Environment) -> dict[str, Any]:
    return {"type": "envmap", "bitmap": mi.Bitmap(np.ascontiguousarray(environment.radiance))}


@functools.lru_cache(maxsize=128)
def emitter(environment: Environment, variant: str) -> Any:
    """Kept, since building the tables that sample a map costs as much as tracing under it."""
    return mi.load_dict(envmap_plugin(environment))
