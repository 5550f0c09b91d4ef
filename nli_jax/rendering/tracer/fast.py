"""A vectorised path tracer that works only on the pixels an object covers.

Mitsuba intersects rays and samples maps. The rest is written here on plain buffers, so that every
mesh, material and view runs the same few kernels, and all of a shot's lights share their paths.
"""

import dataclasses
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
from scipy import ndimage

from nli_jax.rendering.lights import Light
from nli_jax.rendering.mesh import Mesh
from nli_jax.rendering.shot import Camera, Shot
from nli_jax.rendering.tracer.denoise import Denoiser, grey
from nli_jax.rendering.tracer.hits import MAX_BOUNCES, Hits, Quality
from nli_jax.rendering.tracer.lobes import Lobe, lobes
from nli_jax.rendering.tracer.scene import POOL, emitter, mitsuba_mesh

_RAY_OFFSET = 2e-5
_NOISY_SHARE = 0.1
_BATCH = 1 << 22  # Paths traced at once; this bounds the memory.


@dataclasses.dataclass
class _Dice:
    """Random numbers spread evenly over each pixel's paths: a shifted Fibonacci lattice."""

    key: Any
    turn: Any

    def roll(self, depth: Any, samples: int) -> tuple[Any, Any, Any]:
        """Two points in the unit square, and one number in 0..1."""
        first, second = mi.sample_tea_32(self.key, depth)
        # Each bounce shuffles the paths, so that none draws the same point again and again.
        place = mi.Float(mi.permute_kensler(self.turn, samples, first ^ second))

        def square(shift: Any) -> Any:
            x, y = mi.Float(shift >> 16) * 2.0**-16, mi.Float(shift & 0xFFFF) * 2.0**-16
            point = mi.Point2f(x + place / samples, y + place * 0.6180339887)
            return point - dr.floor(point)

        survival = mi.Float((first + second + self.turn) * 0x9E3779B1 >> 8) * 2.0**-24
        return square(first), square(second), survival


@dataclasses.dataclass
class _Point:
    """A place on the surface. Both normals face `view`, the way that the ray came from."""

    position: Any
    geometric: Any
    normal: Any
    view: Any

    def ray(self, direction: Any) -> Any:
        lift = dr.mulsign(_RAY_OFFSET, dr.dot(direction, self.geometric))
        return mi.Ray3f(self.position + self.geometric * lift, direction)


class _Sky:
    """A light, in world space."""

    def __init__(self, light: Light) -> None:
        self._emitter, self._pool = emitter(light.environment, mi.variant())
        self._frame = mi.Frame3f(*(_opaque_vector(axis) for axis in light.rotation.T))

    def sample(self, square: Any) -> tuple[Any, Any, Any]:
        """A direction, its radiance and its density."""
        cell = dr.minimum(mi.Point2u(square * POOL), POOL - 1)
        way, colour = (dr.gather(mi.Vector4f, row, cell.y * POOL + cell.x) for row in self._pool)
        direction = self._frame.to_world(mi.Vector3f(way.x, way.y, way.z))
        return direction, mi.Color3f(colour.x, colour.y, colour.z), way.w

    def evaluate(self, direction: Any, active: Any) -> tuple[Any, Any]:
        """A direction's radiance and density."""
        drawn, arrival = dr.zeros(mi.DirectionSample3f), dr.zeros(mi.SurfaceInteraction3f)
        drawn.d = self._frame.to_local(direction)
        arrival.wi = -drawn.d
        density = self._emitter.pdf_direction(dr.zeros(mi.Interaction3f), drawn, active)
        return self._emitter.eval(arrival, active), density


class FastTracer:
    def __init__(self, mesh: Mesh) -> None:
        self._scene = mi.load_dict({"type": "scene", "mesh": mitsuba_mesh(mesh)})
        self._corners = mi.Float(mesh.corners.ravel())
        self._normals = mi.Float(mesh.normals.ravel())

    def look(self, camera: Camera, quality: Quality) -> Hits:
        size, grid = quality.size, quality.grid
        rays = grid * grid
        index = dr.arange(mi.UInt32, size * size * rays)
        pixel, cell = index // rays, index % rays
        # A sheared grid: no two rays share a row or a column, which suits upright edges.
        across, down = mi.Float(cell % grid), mi.Float(cell // grid)
        x = mi.Float(pixel % size) + (across + (down + 0.5) / grid) / grid
        y = mi.Float(pixel // size) + (down + 1 - (across + 0.5) / grid) / grid
        right, below, forward = (_opaque_vector(axis) for axis in camera.frame())
        direction = dr.normalize(
            right * (x * (2 / size) - 1) + below * (y * (2 / size) - 1) + forward
        )
        ray = mi.Ray3f(_opaque_vector(camera.position), direction)
        hit = self._scene.ray_intersect_preliminary(ray, coherent=True)
        valid, face, uv = hit.is_valid(), hit.prim_index, hit.prim_uv
        dr.eval(valid, face, uv)
        kept = np.flatnonzero(valid.numpy())
        barycentric = np.stack([uv.x.numpy().take(kept), uv.y.numpy().take(kept)])
        return Hits.of(kept // rays, face.numpy().take(kept).astype(np.int64), barycentric)

    def light(self, shot: Shot, hits: Hits, quality: Quality) -> np.ndarray:
        skies = [_Sky(light) for light in shot.lights]
        eye = _opaque_vector(shot.camera.position)
        first, count = (
            mi.UInt32(hits.first.astype(np.uint32)),
            mi.UInt32(hits.rays.astype(np.uint32)),
        )
        faces = mi.UInt32(hits.face.astype(np.uint32))
        weights = mi.Point2f(*(mi.Float(row) for row in hits.barycentric))

        def start(pixel: Any, turn: Any) -> _Point:
            """Each of a pixel's paths starts at one of its camera rays' hits, taken in turn."""
            # A packet's spare lanes gather 0, and dividing by that would kill the process.
            choices = dr.maximum(dr.gather(mi.UInt32, count, pixel), 1)
            hit = dr.gather(mi.UInt32, first, pixel) + turn % choices
            return self._point(
                dr.gather(mi.UInt32, faces, hit), dr.gather(mi.Point2f, weights, hit), eye
            )

        pixels = len(hits.pixels)
        index = dr.arange(mi.UInt32, pixels * 4)
        probe = start(index // 4, index % 4 * 5)
        denoiser = Denoiser(
            hits.pixels,
            quality.size,
            dr.block_sum(probe.position, 4) / 4,
            dr.block_sum(probe.normal, 4) / 4,
        )

        def estimate(lobe: Lobe, chosen: np.ndarray, samples: int, stream: int) -> np.ndarray:
            """[lights, 4, N]: the chosen pixels' mean colours, and the variance of their grey."""
            seed = dr.opaque(mi.UInt32, (2 * shot.seed + stream) % 2**32)
            sums = []
            for batch in np.array_split(chosen, 1 + len(chosen) * samples // _BATCH):
                index = dr.arange(mi.UInt32, len(batch) * samples)
                pixel = dr.gather(mi.UInt32, mi.UInt32(batch.astype(np.uint32)), index // samples)
                turn = index % samples
                dice = _Dice(mi.sample_tea_32(seed, pixel)[0], turn)
                found = self._trace(start(pixel, turn), lobe, skies, dice, samples)
                moments = [mi.Vector4f(c.x, c.y, c.z, dr.square(grey(c))) for c in found]
                dr.eval(moments)
                sums.append([dr.block_sum(m, samples).numpy() for m in moments])
            means = np.concatenate(sums, axis=-1) / samples
            means[:, 3] = np.maximum(means[:, 3] - means[:, :3].mean(axis=1) ** 2, 0) / samples
            return means

        diffuse, glossy = lobes(shot.material)
        shading = estimate(diffuse, np.arange(pixels), quality.samples, 0)
        specular = estimate(glossy, np.arange(pixels), quality.samples, 1)
        if quality.highlight_samples:
            # Nearly all of a specular's error is in a few bright pixels, too sharp to filter.
            noisy = _noisiest(specular[:, 3].sum(axis=0), hits.pixels, quality.size)
            specular[..., noisy] = estimate(glossy, noisy, quality.highlight_samples, 2)
        return denoiser([*shading, *specular]).reshape(2, len(skies), pixels, 3)

    def _point(self, face: Any, weights: Any, origin: Any) -> _Point:
        def corners(buffer: Any) -> list[Any]:
            return [dr.gather(mi.Vector3f, buffer, 3 * face + corner) for corner in range(3)]

        def blend(a: Any, b: Any, c: Any) -> Any:
            return a + (b - a) * weights.x + (c - a) * weights.y

        a, b, c = corners(self._corners)
        position = blend(a, b, c)
        view = dr.normalize(origin - position)
        geometric = dr.normalize(dr.cross(b - a, c - a))
        side = dr.dot(geometric, view)
        normal = dr.mulsign(dr.normalize(blend(*corners(self._normals))), side)
        # At a coarse mesh's outline the smooth normal can face away: bend it back into view.
        normal = dr.normalize(normal + view * dr.maximum(0.01 - dr.dot(normal, view), 0))
        return _Point(position, dr.mulsign(geometric, side), normal, view)

    def _trace(
        self, point: _Point, lobe: Lobe, skies: list[_Sky], dice: _Dice, samples: int
    ) -> list[Any]:
        """The radiance that each light sends back along one path a lane.

        At each bounce both the lights and the lobe are sampled, under the power heuristic.
        """

        def bounce(
            depth: Any, active: Any, point: _Point, throughput: Any, totals: list[Any], dice: _Dice
        ) -> Any:
            frame = mi.Frame3f(point.normal)
            view = frame.to_local(point.view)
            totals = list(totals)
            light_square, lobe_square, survival = dice.roll(depth, samples)
            for index, sky in enumerate(skies):
                direction, radiance, density = sky.sample(light_square)
                value, rival = lobe.evaluate(view, frame.to_local(direction))
                share = value * density / (density * density + rival * rival)
                wanted = active & (share > 1e-9)
                lit = wanted & ~self._scene.ray_test(point.ray(direction), wanted)
                totals[index] = totals[index] + dr.select(lit, radiance * (throughput * share), 0)

            local = lobe.sample(view, lobe_square)
            value, density = lobe.evaluate(view, local)
            active = active & (value > 0) & (density > 0)
            throughput = throughput * value / density
            ray = point.ray(frame.to_world(local))
            hit = self._scene.ray_intersect_preliminary(ray, coherent=False, active=active)
            escaped = active & ~hit.is_valid()
            for index, sky in enumerate(skies):
                radiance, rival = sky.evaluate(ray.d, escaped)
                share = dr.rcp(1 + dr.square(rival / density))
                totals[index] = totals[index] + dr.select(
                    escaped, radiance * (throughput * share), 0
                )

            # Russian roulette. A lane that lives on holds up its whole packet, so few should.
            chance = dr.minimum(throughput * dr.select(depth == 0, 2.0, 0.8), 1)
            active = active & hit.is_valid() & (survival < chance) & (depth + 1 < MAX_BOUNCES)
            onward = self._point(dr.select(active, hit.prim_index, 0), hit.prim_uv, ray.o)
            return depth + 1, active, onward, throughput / chance, totals, dice

        dark = [mi.Color3f(0) for _ in skies]
        state = bounce(mi.UInt32(0), mi.Bool(True), point, mi.Float(1), dark, dice)
        _, active, point, throughput, totals, dice = state
        dr.eval(active, point, throughput, totals)
        # Most paths end at the first bounce. Packing the rest together keeps the lanes busy.
        alive = dr.compress(active)
        if dr.width(alive):

            def pick(*arrays: Any) -> list[Any]:
                return [dr.gather(type(array), array, alive) for array in arrays]

            point, dice = _Point(*pick(*vars(point).values())), _Dice(*pick(dice.key, dice.turn))
            state = (mi.UInt32(1), mi.Bool(True), point, *pick(throughput), dark, dice)
            later = dr.while_loop(state, lambda _, active, *__: active, bounce)[4]
            for total, more in zip(totals, later, strict=True):
                dr.scatter(total, pick(total)[0] + more, alive)
        return [dr.select(dr.isfinite(total), total, 0) for total in totals]


def _noisiest(variance: np.ndarray, pixels: np.ndarray, size: int) -> np.ndarray:
    """Which pixels to trace again; by neighbourhood, as a pixel's own luck would bias it."""
    picture = np.zeros((size, size), np.float32)
    picture.flat[pixels] = np.sqrt(variance)
    ranked = np.argsort(-ndimage.uniform_filter(picture, 3).flat[pixels], kind="stable")
    return np.sort(ranked[: 1 + int(len(pixels) * _NOISY_SHARE)])


def _opaque_vector(vector: np.ndarray) -> Any:
    return mi.Vector3f(*(dr.opaque(mi.Float, float(value)) for value in vector))
