"""What a camera and its user do to a scene: lens, tone curve, clipping, noise, JPEG and mask.

Colour images are planes, [3, H, W].
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import fft

from nli_jax.compiling import settled
from nli_jax.data.chances import Chances
from nli_jax.data.dice import Dice
from nli_jax.data.restaging import Scene
from nli_jax.imaging.layers import Layers
from nli_jax.planes import blurred, gaussian_rows, mixed, raised, transformed

_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], "f4")


def through_lens(dice: Dice, scene: Scene, chances: Chances) -> Scene:
    """A little soft; and perhaps nearer, or further away: alone, or repeated to fill the frame."""
    step = jnp.where(dice.chance(chances.zoom), dice.log_uniform(1 / 1.4, 2.2), 1)
    sigma = jnp.maximum(dice.uniform(0.2, 0.55), 0.5 * (step != 1)) * jnp.maximum(step, 1)

    repeated = dice.chance(0.4)

    def axis(size: int) -> tuple[jax.Array, jax.Array]:
        """The matrix that resamples it, and which of the new pixels show the object."""
        place = dice.uniform() * (size - 1) * (1 - step) + step * jnp.arange(size)
        distance = place[:, None] - jnp.arange(size)
        wrapped = (distance + size / 2) % size - size / 2
        matrix = gaussian_rows(jnp.where(step > 1, wrapped, distance), sigma)
        return matrix, repeated | ((place > -0.5) & (place < size - 0.5))

    (rows, down), (columns, across) = map(axis, scene.mask.shape)
    covered = [layer * scene.coverage for layer in scene[:3]]
    planes = jnp.concatenate([*covered, scene.backdrop, jnp.stack(scene[4:])])
    planes = transformed(rows, planes, columns)
    *layers, backdrop, (mask, coverage) = jnp.split(planes, [3, 6, 9, 12])
    layers = [x / (coverage + 1e-6) for x in layers]
    inside = down[:, None] & across
    return Scene._make([*layers, backdrop, mask * inside, coverage * inside])


def rough_outline(dice: Dice, mask: jax.Array) -> jax.Array:
    """As a hurried hand or a matting tool leaves it: up to a few pixels out, and a few in."""
    reach = dice.uniform(1, 4)
    level = dice.uniform(0.15, 0.5) + 0.1 * dice.field(6, 6)
    return blurred(mask, reach, reach) > jnp.clip(level, 0.05, 0.7)


def developed(
    dice: Dice, scene: Scene, known: jax.Array, chances: Chances
) -> tuple[jax.Array, Layers]:
    """The picture, as a program decodes it, and its true layers where `known` is 1.

    The specular is what the picture would lose if the object were matte. A tone curve's contrast
    is a power, which the albedo shares; its shoulder and the clipping go to the shading.
    """
    diffuse = scene.albedo * scene.shading
    raw = dice.chance(0.15)
    curved = dice.chance(chances.tone_curve) & ~raw
    headroom = jnp.where(raw, 30, dice.log_uniform(jnp.where(curved, 0.6, 0.9), 2.5))
    white = (diffuse * known).max() * headroom + 1e-9
    # At the far end is a linear file that was taken for sRGB.
    contrast = 1 + curved * dice.uniform(0, jnp.where(dice.chance(0.2), 1.2, 0.35))
    knee, shoulder = dice.uniform(0.3, 0.8), curved * dice.uniform(0, 1.5)

    def curve(light: jax.Array) -> jax.Array:
        level = light / white
        over = jnp.maximum(level - knee, 0)
        return raised(jnp.clip(level - over + over / (1 + shoulder * over), 1e-7, 1), contrast)

    picture, matte = curve(scene.image()), curve(scene.over_backdrop(diffuse))
    albedo = raised(scene.albedo + 1e-6, contrast)
    truth = Layers(albedo, curve(diffuse) / albedo, jnp.maximum(picture - matte, 0), known)
    picture, truth = settled((picture, truth))

    grain = jnp.stack([dice.noise() for _ in range(3)]) * dice.log_uniform(0.0005, 0.01)
    code = jnp.sqrt(picture) + grain * jnp.sqrt(jnp.minimum(1 / headroom, 1))
    code += (dice.chance(chances.jpeg) & ~raw) * dice.uniform() * (code - blurred(code, 0.8, 0.8))
    code = jnp.where(dice.chance(chances.jpeg) & ~raw, jpeg(dice, code), code)
    return jnp.clip(code, 0, 1) ** 2, truth


def jpeg(dice: Dice, code: jax.Array) -> jax.Array:
    """Rounds the cosine transform of 8x8 blocks, at a quality of about 60 to 95."""
    # Blocks start anywhere, as they do once an object is cut out.
    rows, columns = (
        jnp.roll(
            np.kron(np.eye(size // 8), fft.dct(np.eye(8), axis=0, norm="ortho")).astype("f4"),
            dice.uniform(0, 8).astype(int),
            axis=1,
        )
        for size in code.shape[1:]
    )
    down, across = np.indices(code.shape[1:]) % 8
    step = (12 + 7 * (down + across)) / 255 * dice.log_uniform(0.1, 0.8)
    kept = np.maximum(down, across) < np.array([8, 4, 4])[:, None, None]
    spectrum = transformed(rows, mixed(_YCBCR, code), columns)
    rounded = jnp.round(spectrum / step) * step * kept
    return mixed(np.linalg.inv(_YCBCR), transformed(rows.T, rounded, columns.T))
