"""Renders a mesh's layers, on whichever tracer this machine can run."""

from typing import NamedTuple

import numpy as np

from nli_jax.imaging.layers import Array, Layers
from nli_jax.rendering.mesh import Mesh, area_vectors
from nli_jax.rendering.shot import Shot
from nli_jax.rendering.texturing import SurfaceColour
from nli_jax.rendering.tracer.backend import SCALAR, best_variant, import_mitsuba
from nli_jax.rendering.tracer.hits import Quality, Tracer


class Render(NamedTuple):
    """One shot under L lights, in linear RGB. The layers are 0 where `coverage` is.

    Attributes:
        albedo: [H, W, 3].
        shading: [L, H, W, 3].
        specular: [L, H, W, 3].
        mask: [H, W], how much of each pixel the object covers.
        coverage: [H, W], the same for the object, its neighbours and the ground together.
        background: [H, W, 3], the first light as the camera sees it.
    """

    albedo: Array
    shading: Array
    specular: Array
    mask: Array
    coverage: Array
    background: Array

    def layers(self) -> Layers:
        """With every light on."""
        return Layers(self.albedo, self.shading.sum(axis=-4), self.specular.sum(axis=-4), self.mask)

    def image(self) -> Array:
        """The photograph: the layers over the background."""
        coverage = self.coverage[..., None]
        return self.layers().compose() * coverage + self.background * (1 - coverage)


class Renderer:
    """Holds one mesh, ready for any number of shots. The same shot always gives the same render."""

    def __init__(self, mesh: Mesh, variant: str | None = None, stock: bool = False) -> None:
        """`variant` and `stock` choose Mitsuba's variant and its own tracer, for comparisons."""
        self._variant = variant or best_variant()
        self._stock = stock or self._variant == SCALAR
        # Imported late: the choice of LLVM must come first.
        mi = import_mitsuba()
        from nli_jax.rendering.tracer.fast import FastTracer
        from nli_jax.rendering.tracer.stock import StockTracer

        self._activate = lambda: mi.set_variant(self._variant)
        self._activate()
        self._tracer: Tracer = StockTracer(mesh) if self._stock else FastTracer(mesh)
        self._subject = mesh.subject
        self._colour = SurfaceColour(mesh)
        self._planes = area_vectors(mesh.corners)
        self._plane_offsets = np.einsum("ij,ij->i", self._planes, mesh.corners[:, 0])

    @property
    def name(self) -> str:
        """Which tracer this is, such as "fast/llvm_ad_rgb"."""
        return f"{'stock' if self._stock else 'fast'}/{self._variant}"

    def render(self, shot: Shot, quality: Quality) -> Render:
        self._activate()
        size, lights = quality.size, len(shot.lights)
        albedo = np.zeros((size * size, 3), np.float32)
        lit = np.zeros((2, lights, size * size, 3), np.float32)
        mask, coverage = np.zeros((2, size * size), np.float32)

        hits = self._tracer.look(shot.camera, quality)
        if len(hits.pixels):
            behind = self._planes @ shot.camera.position.astype(np.float32) < self._plane_offsets
            colour = self._colour.at(hits.face, behind.take(hits.face), hits.barycentric)
            albedo[hits.pixels] = hits.mean(colour).T
            coverage[hits.pixels] = hits.rays / quality.grid**2
            mask[hits.pixels] = coverage[hits.pixels] * hits.mean(self._subject.take(hits.face))
            gains = np.outer([1 / shot.material.bounce, 1], [light.gain for light in shot.lights])
            traced = self._tracer.light(shot, hits, quality)
            lit[:, :, hits.pixels] = np.maximum(traced, 0) * gains[..., None, None].astype(
                np.float32
            )

        shading, specular = lit.reshape(2, lights, size, size, 3)
        background = shot.lights[0].seen_along(shot.camera.directions(size))
        return Render(
            albedo.reshape(size, size, 3),
            shading,
            specular,
            mask.reshape(size, size),
            coverage.reshape(size, size),
            background.reshape(size, size, 3).astype(np.float32),
        )
