"""Renders still-life.png, the example image, from built-in shapes and lights."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from nli_jax.imaging.colour import linear_to_srgb
from nli_jax.rendering.lights import Light, lamp, random_sky
from nli_jax.rendering.loading.assets import decode_texture
from nli_jax.rendering.mesh import Mesh, merge
from nli_jax.rendering.noise import fractal
from nli_jax.rendering.shapes import grid_mesh, sphere_points
from nli_jax.rendering.shot import Camera, Material, Shot
from nli_jax.rendering.tracer import Quality, Renderer


def lobed(lobes: int, depth: float, dimple: float, seed: int) -> Mesh:
    """A ball with ribs, and a hollow at its top."""
    ball = sphere_points(128)
    x, y, z = np.moveaxis(ball, -1, 0)
    ribs = np.abs(np.sin(lobes / 2 * np.arctan2(z, x))) ** 0.7 * (1 - y**2)
    wobble = fractal(np.random.default_rng(seed), ball, 0.4)
    radius = 1 + depth * ribs - dimple * np.exp(12 * (y - 1)) + 0.02 * wobble
    return grid_mesh(ball * radius[..., None])


def printed(mesh: Mesh, picture: Image.Image) -> Mesh:
    return mesh.painted(decode_texture(picture), mesh.corners[..., :2] / 2.4 + 0.5)


def plain(mesh: Mesh, colour: tuple[float, float, float]) -> Mesh:
    return Mesh.of(mesh.corners, mesh.normals, np.array(colour))


def main() -> None:
    label = Image.new("RGB", (512, 512), "#2860b4")
    pen = ImageDraw.Draw(label)
    pen.rectangle((0, 120, 512, 230), "#ecd9a8")
    pen.text((256, 175), "nli-jax", "#a02820", ImageFont.load_default(84), "mm", stroke_width=2)
    still_life = merge(
        [
            printed(lobed(1, 0, 0.1, 1), label).moved(0.25, np.array([0.0, 0.11, -0.16])),
            plain(lobed(9, 0.16, 0.3, 2), (0.75, 0.2, 0.02)).moved(
                0.17, np.array([-0.2, -0.1, 0.15])
            ),
            plain(lobed(5, 0.05, 0.3, 3), (0.5, 0.025, 0.02)).moved(
                0.15, np.array([0.23, -0.1, 0.14])
            ),
            plain(lobed(3, 0.04, 0.1, 4), (0.25, 0.45, 0.04)).moved(
                0.1, np.array([0.05, -0.17, 0.3])
            ),
        ]
    )
    room = random_sky(np.random.default_rng(4))
    lights = Light(room, gain=0.25 / room.mean_luminance), lamp(np.array([-0.8, 1, 1]), 12, 1.0)
    shot = Shot(Camera(np.array([0, 0.6, 2]), 23), Material("ggx", 0.04, 90, 0.4), lights)
    render = Renderer(still_life).render(shot, Quality(448, 4, 128))
    rgba = np.dstack([linear_to_srgb(render.layers().compose().clip(0, 1)), render.mask])
    picture = Image.fromarray(np.rint(rgba * 255).astype(np.uint8))
    picture.crop(picture.getbbox()).save(Path(__file__).with_name("still-life.png"), optimize=True)


if __name__ == "__main__":
    main()
