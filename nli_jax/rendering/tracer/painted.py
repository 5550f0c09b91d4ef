"""Renders an object among neighbours that light it in their own colours, on Mitsuba's tracer."""

import dataclasses
from typing import Any

import numpy as np

from nli_jax.imaging.layers import Layers
from nli_jax.rendering.mesh import Mesh
from nli_jax.rendering.shot import Shot
from nli_jax.rendering.tracer.backend import best_variant, import_mitsuba
from nli_jax.rendering.tracer.hits import MAX_BOUNCES, Quality

_PAINT = {"type": "diffuse", "reflectance": {"type": "mesh_attribute", "name": "vertex_color"}}
_PATHS = {"type": "path", "max_depth": MAX_BOUNCES + 1, "rr_depth": 2}
_ALBEDO = {"type": "aov", "aovs": "a:albedo"}


def render_among(
    subject: Mesh, props: Mesh, shot: Shot, quality: Quality
) -> tuple[np.ndarray, Layers]:
    """The picture and the subject's layers, under the shot's first light, unturned.

    The meshes have corner colours and no textures. The mask keeps only whole pixels, because the
    others mix in what lies behind.
    """
    variant = best_variant()
    mi = import_mitsuba()
    mi.set_variant(variant)
    from nli_jax.rendering.tracer import scene, stock  # Late: the choice of LLVM must come first.

    kept = 1 - shot.material.ks
    shapes = {}
    for name, mesh in (
        ("subject", dataclasses.replace(subject, colours=subject.colours * kept)),
        ("props", props),
    ):
        shapes[name] = scene.mitsuba_mesh(mesh, mi.load_dict({"type": "diffuse"}))
        shapes[name].add_attribute("vertex_color", mi.TensorXf(mesh.colours[:, 0].reshape(-1, 3)))
    sky = scene.envmap_plugin(shot.lights[0].environment)
    world = mi.load_dict({"type": "scene", "sky": sky, **shapes})

    def render(own: Any, others: Any, integrator: Any, samples: int, **film: int) -> np.ndarray:
        for shape, bsdf in zip(shapes.values(), (own, others), strict=True):
            shape.set_bsdf(mi.load_dict({"type": "twosided", "bsdf": bsdf}))
        camera = stock.sensor(shot.camera, quality.size, **film)
        return stock.picture(world, mi.load_dict(integrator), camera, samples, shot.seed)

    white, black = ({"type": "diffuse", "reflectance": value} for value in (1.0, 0.0))
    cover = render(white, black, _ALBEDO, 64)[..., -1]
    layers = Layers._make([*np.zeros((3, *cover.shape, 3), np.float32), np.float32(cover > 0.999)])
    image = render(_PAINT, _PAINT, _PATHS, max(1, quality.stock_samples // 4))[..., :3]
    if not layers.mask.any():
        return image, layers

    # Only the subject's box needs many paths. Its albedo comes from the same rays as its light.
    (top, left), (bottom, right) = (f(np.nonzero(cover), axis=1).tolist() for f in (np.min, np.max))
    box = np.s_[top : bottom + 1, left : right + 1]
    film = {"crop_offset_y": top, "crop_height": bottom + 1 - top}
    film |= {"crop_offset_x": left, "crop_width": right + 1 - left}
    both = render(_PAINT, _PAINT, _ALBEDO | {"light": _PATHS}, quality.stock_samples, **film)
    lobe = stock.nearest_bsdfs(shot.material)[1]
    glossy = render(lobe, _PAINT, _PATHS, quality.stock_samples, **film)[..., :3]
    diffuse, albedo, inside = both[..., :3], both[..., -3:] / kept, layers.mask[box][..., None]
    layers.albedo[box] = albedo * inside
    layers.shading[box] = diffuse / np.maximum(albedo, 1e-6) * inside
    layers.specular[box] = glossy * inside
    image[box] = diffuse + layers.specular[box]
    return image, layers
