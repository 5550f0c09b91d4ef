"""Reflectance lobes in Dr.Jit. Directions are in the shading frame, and leave the surface.

Parameters are opaque, so that a new material compiles no new kernel.
"""

from typing import Any, Protocol

import drjit as dr
import mitsuba as mi

from nli_jax.rendering.shot import Material


class Lobe(Protocol):
    def sample(self, view: Any, square: Any) -> Any:
        """A direction, from a point in the unit square."""

    def evaluate(self, view: Any, light: Any) -> tuple[Any, Any]:
        """The BRDF times the light's cosine, and the density with which `sample` gives `light`."""


class Lambert:
    def __init__(self, material: Material) -> None:
        self._reflectance = dr.opaque(mi.Float, material.diffuse)

    def sample(self, view: Any, square: Any) -> Any:
        return mi.warp.square_to_cosine_hemisphere(square)

    def evaluate(self, view: Any, light: Any) -> tuple[Any, Any]:
        density = dr.maximum(light.z, 0) * dr.inv_pi
        return self._reflectance * density, density


class Phong:
    """ks (n + 2) / (2 pi) cos^n of the angle to the mirror direction."""

    def __init__(self, material: Material) -> None:
        self._ks = dr.opaque(mi.Float, material.ks)
        self._n = dr.opaque(mi.Float, material.exponent)

    def sample(self, view: Any, square: Any) -> Any:
        cosine = dr.power(1 - square.x, dr.rcp(self._n + 1))
        sine = dr.safe_sqrt(1 - cosine * cosine)
        y, x = dr.sincos(dr.two_pi * square.y)
        return mi.Frame3f(mi.reflect(view)).to_world(mi.Vector3f(sine * x, sine * y, cosine))

    def evaluate(self, view: Any, light: Any) -> tuple[Any, Any]:
        cosine = dr.dot(mi.reflect(view), light)
        shape = dr.select(cosine > 0, dr.power(cosine, self._n), 0) * dr.inv_two_pi
        return self._ks * (self._n + 2) * shape * dr.maximum(light.z, 0), (self._n + 1) * shape


class GGX:
    """The reflection off a rough dielectric."""

    def __init__(self, material: Material) -> None:
        self._ior = dr.opaque(mi.Float, material.ior)
        roughness = dr.opaque(mi.Float, material.roughness)
        self._facets = mi.MicrofacetDistribution(mi.MicrofacetType.GGX, roughness)

    def sample(self, view: Any, square: Any) -> Any:
        return mi.reflect(view, self._facets.sample(view, square)[0])

    def evaluate(self, view: Any, light: Any) -> tuple[Any, Any]:
        half = dr.normalize(view + light)
        density = self._facets.eval(half) * self._facets.smith_g1(view, half) / (4 * view.z)
        fresnel = mi.fresnel(dr.dot(view, half), self._ior)[0]
        return dr.select(
            light.z > 0, fresnel * density * self._facets.smith_g1(light, half), 0
        ), density


def lobes(material: Material) -> tuple[Lobe, Lobe]:
    """The diffuse lobe and the specular one."""
    return Lambert(material), (Phong if material.lobe == "phong" else GGX)(material)
