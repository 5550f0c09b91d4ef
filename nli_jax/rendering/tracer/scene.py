"""Hands our meshes and maps to Mitsuba."""

import functools
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from nli_jax.rendering.lights import Environment
from nli_jax.rendering.mesh import Mesh, normalised

POOL = 128

# It warns of each degenerate triangle's normal, which we replace anyway.
mi.set_log_level(mi.LogLevel.Error)


def mitsuba_mesh(mesh: Mesh, bsdf: Any = None) -> Any:
    """A shape in the current variant, with normals only if a BSDF is to use them."""
    fields = {"positions": mi.TensorXf(mesh.corners.reshape(-1, 3))}
    if bsdf is not None:
        fields["normals"] = mi.TensorXf(normalised(mesh.normals).reshape(-1, 3))
    faces = mi.TensorXu(np.arange(3 * len(mesh), dtype=np.uint32).reshape(-1, 3))
    shape = mi.Mesh("mesh", faces, **fields, face_normals=bsdf is None)
    if bsdf is not None:
        shape.set_bsdf(bsdf)
    return shape


def envmap_plugin(environment: Environment) -> dict[str, Any]:
    return {"type": "envmap", "bitmap": mi.Bitmap(np.ascontiguousarray(environment.radiance))}


@functools.lru_cache(maxsize=128)
def emitter(environment: Environment, variant: str) -> tuple[Any, list[Any]]:
    """A map's emitter, and its samples at POOL x POOL points of the unit square.

    Looking a sample up is far quicker than drawing it. One flat buffer holds each direction with
    its density, and the other each radiance, in fours.
    """
    plugin = mi.load_dict(envmap_plugin(environment))
    jitter = np.random.default_rng(0).random((2, POOL * POOL))
    y, x = (np.indices((POOL, POOL)).reshape(2, -1) + jitter).astype(np.float32) / POOL
    square = mi.Point2f(mi.Float(x), mi.Float(y))
    drawn, weight = plugin.sample_direction(dr.zeros(mi.Interaction3f), square)
    pool = [dr.ravel(mi.Vector4f(*three, drawn.pdf)) for three in (drawn.d, weight * drawn.pdf)]
    dr.eval(pool)
    return plugin, pool
