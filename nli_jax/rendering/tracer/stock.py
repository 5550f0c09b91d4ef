"""Mitsuba's own path tracer: slow, but it runs anywhere, and is the fast one's reference."""

from typing import Any

import mitsuba as mi
import numpy as np

from nli_jax.rendering.mesh import Mesh, normalised
from nli_jax.rendering.shot import Camera, Material, Shot
from nli_jax.rendering.tracer.hits import MAX_BOUNCES, Hits, Quality
from nli_jax.rendering.tracer.scene import envmap_plugin, mitsuba_mesh


class StockTracer:
    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh
        self._shape = mitsuba_mesh(mesh, mi.load_dict({"type": "diffuse"}))
        self._unlit = mi.load_dict({"type": "scene", "mesh": self._shape})

    def look(self, camera: Camera, quality: Quality) -> Hits:
        size, grid = quality.size, quality.grid
        # On a mesh with no texture coordinates, uv is barycentric.
        integrator = mi.load_dict({"type": "aov", "aovs": "d:depth,f:prim_index,b:uv"})
        found = picture(self._unlit, integrator, sensor(camera, size * grid), 1, 0)[..., -4:]
        found = found.reshape(size, grid, size, grid, 4).swapaxes(1, 2).reshape(-1, 4)
        kept = np.flatnonzero(found[:, 0] > 0)
        return Hits.of(kept // grid**2, np.rint(found[kept, 1]).astype(int), found[kept, 2:].T)

    def light(self, shot: Shot, hits: Hits, quality: Quality) -> np.ndarray:
        size, samples = quality.size, quality.stock_samples
        integrator = mi.load_dict(
            {"type": "path", "max_depth": MAX_BOUNCES + 1, "hide_emitters": True}
        )
        camera = sensor(shot.camera, size)
        layers = np.empty((2, len(shot.lights), len(hits.pixels), 3), np.float32)
        for index, light in enumerate(shot.lights):
            to_world = np.eye(4)
            to_world[:3, :3] = light.rotation
            sky = envmap_plugin(light.environment) | {"to_world": mi.ScalarTransform4f(to_world)}
            scene = mi.load_dict({"type": "scene", "mesh": self._shape, "sky": sky})
            for layer, bsdf in enumerate(nearest_bsdfs(shot.material)):
                self._shape.set_bsdf(mi.load_dict({"type": "twosided", "bsdf": bsdf}))
                rgba = picture(scene, integrator, camera, samples, shot.seed).reshape(-1, 4)[
                    hits.pixels
                ]
                layers[layer, index] = rgba[:, :3] / np.maximum(rgba[:, 3:], 0.5 / samples)
        if shot.material.lobe == "phong":
            # The modified Phong lobe reflects about ks times the view's cosine; the stand-in, ks.
            normals = normalised(self._mesh.normals[hits.face].sum(axis=1))
            view = shot.camera.directions(size)[hits.pixels.repeat(hits.rays)]
            layers[1] *= hits.mean(np.abs((normals * view).sum(axis=-1)))[:, None]
        return layers


def nearest_bsdfs(material: Material) -> list[dict[str, Any]]:
    glossy: dict[str, Any] = {"type": "roughconductor", "alpha": material.roughness}
    if material.lobe == "ggx":
        glossy |= {"distribution": "ggx", "eta": material.ior, "k": 0.0}
    else:
        glossy |= {"distribution": "beckmann", "specular_reflectance": material.ks}
    return [{"type": "diffuse", "reflectance": material.diffuse}, glossy]


def sensor(camera: Camera, size: int, **crop: int) -> Any:
    up = (-camera.axes()[1]).tolist()
    film = {"type": "hdrfilm", "width": size, "height": size, "pixel_format": "rgba"}
    return mi.load_dict(
        {
            "type": "perspective",
            "fov": camera.fov,
            "to_world": mi.ScalarTransform4f().look_at(
                list(map(float, camera.position)), [0, 0, 0], up
            ),
            "film": film | crop | {"filter": {"type": "box"}},
        }
    )


def picture(scene: Any, integrator: Any, camera: Any, samples: int, seed: int) -> np.ndarray:
    return np.array(mi.render(scene, integrator=integrator, sensor=camera, spp=samples, seed=seed))
