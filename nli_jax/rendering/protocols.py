"""How an object is staged and shot: as the paper does it, or as a photographer would."""

import dataclasses

import numpy as np

from nli_jax.rendering.lights import Environment, Light, random_lamp, turn_about_up
from nli_jax.rendering.mesh import Mesh, area_vectors, merge, normalised
from nli_jax.rendering.noise import log_uniform
from nli_jax.rendering.shapes import SHAPES, grid_mesh, random_shape, repaint
from nli_jax.rendering.shot import Camera, Lobe, Material, Shot
from nli_jax.rendering.tracer import Quality


@dataclasses.dataclass(frozen=True)
class Protocol:
    """The defaults are the paper's.

    Attributes:
        lobe: the specular lobe.
        lamps: how many small lamps join the map. Each light's layers are kept apart.
        ground: the share of objects that stand on a ground plane among neighbours.
        candid: frame the object closely through any lens, turn the map, and let light bounce as
            it does off paint; in place of Halton views from a fixed distance.
        exponents: the range of GGX's sharpness, as Phong's n.
        framing: the range of a candid frame's width over a lone object's.
        seed: another gives other surroundings, cameras and lights.
    """

    quality: Quality = dataclasses.field(default_factory=Quality)
    lobe: Lobe = "phong"
    lamps: int = 0
    ground: float = 0.0
    candid: bool = False
    exponents: tuple[float, float] = (4, 600)
    framing: tuple[float, float] = (0.7, 1.25)
    seed: int = 0


PAPER = Protocol()
PHOTO = Protocol(Quality(160, 3, 16, 64, 0), "ggx", lamps=2, ground=0.15, candid=True)
CLOSE = dataclasses.replace(PHOTO, exponents=(5, 5000), framing=(0.55, 1.1), seed=1)


class Stage:
    """One object, set up under a protocol. The seed fixes its surroundings and all its shots."""

    def __init__(self, subject: Mesh, protocol: Protocol, seed: int) -> None:
        self._protocol, self._seed = protocol, seed + protocol.seed
        rng = np.random.default_rng(self._seed)
        self._halton_start = int(rng.integers(1, 1 << 16))
        self._grounded = rng.random() < protocol.ground
        self.mesh = _among_neighbours(rng, subject) if self._grounded else subject
        if protocol.candid:
            self._outline = subject.corners[:: 1 + len(subject) // 4000].reshape(-1, 3)
            self._areas = area_vectors(subject.corners)

    def shot(self, view: int, environment: Environment, gain: float = 1.0) -> Shot:
        rng = np.random.default_rng([self._seed, view])
        candid = self._protocol.candid
        camera = self._candid_camera(rng) if candid else halton_camera(self._halton_start + view)
        rotation = turn_about_up(rng.uniform(0, 360) if candid else 0)
        lamps = [
            random_lamp(rng, _lamp_direction(rng, camera, self._grounded))
            for _ in range(self._protocol.lamps)
        ]
        if self._protocol.lobe == "phong":
            ks, exponent = rng.uniform(0, 0.3), rng.uniform(0, 300)
        else:
            ks, exponent = rng.uniform(0.03, 0.06), log_uniform(rng, *self._protocol.exponents)
        material = Material(
            self._protocol.lobe, ks, exponent, rng.uniform(0.3, 0.8) if candid else 1
        )
        lights = (Light(environment, rotation, gain), *lamps)
        return Shot(camera, material, lights, int(rng.integers(1 << 31)))

    def _candid_camera(self, rng: np.random.Generator) -> Camera:
        # Nobody photographs a thing edge-on: take the broadest of three views.
        lowest = 0.3 if self._grounded else -0.1
        options = [_on_sphere(rng.uniform(lowest, 0.85), rng.random()) for _ in range(3)]
        direction = max(options, key=lambda d: np.abs(self._areas @ d.astype(np.float32)).sum())
        position = direction * log_uniform(rng, 1.4, 4)
        seen = (self._outline - position) @ Camera(position).axes().T
        reach = np.abs(seen[:, :2] / seen[:, 2:]).max()
        zoom = log_uniform(rng, *((0.8, 1.8) if self._grounded else self._protocol.framing))
        return Camera(position, float(np.degrees(2 * np.arctan(reach * zoom))))


def halton_camera(index: int) -> Camera:
    """The paper's camera: two units away, at a Halton point of the upper hemisphere."""

    def radical_inverse(base: int) -> float:
        digits = np.base_repr(index, base)
        return int(digits[::-1], base) / base ** len(digits)

    return Camera(2 * _on_sphere(radical_inverse(2), radical_inverse(3)))


def _on_sphere(height: float, turn: float) -> np.ndarray:
    radius, angle = np.sqrt(1 - height**2), 2 * np.pi * turn
    return np.array([radius * np.sin(angle), height, radius * np.cos(angle)])


def _lamp_direction(rng: np.random.Generator, camera: Camera, grounded: bool) -> np.ndarray:
    """Mostly from the camera's side and from above."""
    direction = normalised(rng.normal(0, 0.7, 3) + normalised(camera.position) + (0, 0.35, 0))
    if grounded:
        direction[1] = max(abs(direction[1]), 0.2)
    return direction


def _among_neighbours(rng: np.random.Generator, subject: Mesh) -> Mesh:
    floor = subject.bounds()[0][1] - 1e-3
    corners = np.array([[[x, floor, z] for x in (-6, 6)] for z in (6, -6)])
    # Painted at the subject's scale, and then spread out.
    ground = repaint(rng, grid_mesh(corners))
    parts = [dataclasses.replace(ground, uv=ground.uv * log_uniform(rng, 2, 8))]
    for turn in rng.random() + np.arange(rng.integers(1, 4)) / 3:
        neighbour = random_shape(rng, str(rng.choice(list(SHAPES)))).moved(rng.uniform(0.4, 0.8))
        place = _on_sphere(0, turn) * rng.uniform(0.55, 0.8)
        parts.append(
            neighbour.moved(offset=place + np.array([0, floor - neighbour.bounds()[0][1], 0]))
        )
    props = merge(parts)
    return merge([subject, dataclasses.replace(props, subject=np.zeros(len(props), bool))])
