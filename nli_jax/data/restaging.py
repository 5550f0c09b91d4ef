"""Gives a render another paint, mix of lights, finish and backdrop.

Colour images are planes here, [3, H, W], except in a `Render`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from nli_jax.compiling import settled
from nli_jax.data.chances import Chances
from nli_jax.data.dice import Dice
from nli_jax.imaging.layers import Array
from nli_jax.planes import grey, mixed, raised
from nli_jax.rendering.tracer import Render


class Scene(NamedTuple):
    """The light that reaches a camera. `mask` and `coverage` are a `Render`'s."""

    albedo: jax.Array
    shading: jax.Array
    specular: jax.Array
    backdrop: jax.Array
    mask: jax.Array
    coverage: jax.Array

    def image(self) -> jax.Array:
        return self.over_backdrop(self.albedo * self.shading + self.specular)

    def over_backdrop(self, planes: jax.Array) -> jax.Array:
        return planes * self.coverage + self.backdrop * (1 - self.coverage)


def restaged(dice: Dice, render: Render, paint: Array, chances: Chances) -> Scene:
    """The object's shading has a mean of about 1."""
    own, paint, background, shadings, speculars = settled(
        [
            jnp.moveaxis(x, -1, -3)
            for x in (render.albedo, paint, render.background, render.shading, render.specular)
        ]
    )
    lights = _light_mix(dice, shadings, render.mask, chances)
    height = dice.field(*dice.log_uniform(0.5, 2.2) * dice.log_uniform(0.8, 2.2, 2))
    patches = dice.field(*[dice.log_uniform(4, 20)] * 2)

    albedo = _repainted(dice, own, paint, background, render.mask > 0.5 * render.coverage)
    grain = dice.chance(chances.grain) * dice.log_uniform(0.02, 0.15) * _patchy(dice, patches)
    contrast = dice.log_uniform(0.7, 1.3) * dice.log_uniform(0.9, 1.1, 3)[:, None, None]
    blush = dice.chance(chances.blush) * (dice.uniform(0, 0.25) + dice.uniform(-0.15, 0.15, 3))
    change = grain * height[::-1] + blush[:, None, None] * patches[:, ::-1]
    albedo = raised(albedo, contrast * settled(jnp.exp(change)))
    # They follow the last lamp, so that lamp must be off.
    marked = dice.chance(chances.markings) & (lights[-1].max() == 0)
    albedo = _marked(dice, albedo, shadings, patches, marked * render.mask)

    shading = sum(x * gain for x, gain in zip(shadings, lights, strict=True))
    # Real hollows are darker than a render's, whose paint bounces the same light everywhere.
    shading = raised(shading + 1e-6, dice.log_uniform(0.85, 1.3))
    slope = _slope(dice, height) * _patchy(dice, -patches)
    slope *= dice.chance(chances.relief) * dice.log_uniform(0.04, 0.4)
    albedo, shading, slope = settled((albedo, shading, slope))
    # A bump shows most where the light grazes it.
    shading *= settled(jnp.exp(slope * (1.2 - grey(shading) / grey(shading).max())))

    specular = _gloss(dice, speculars, lights, chances)
    sparkle = jnp.clip(slope * dice.uniform(1, 5), -1.5, 1.5)
    specular *= settled(jnp.exp(sparkle + dice.chance(0.3) * dice.uniform(0, 0.7) * patches[::-1]))
    haze = dice.chance(chances.haze) * dice.uniform(0.01, 0.04)
    specular += haze * shading * grey(albedo)

    backdrop = _backdrop(dice, background * lights[0], paint[:, ::-1], patches)
    scene = Scene(albedo, shading, specular, backdrop, render.mask, render.coverage)
    return settled(scene)


def _patchy(dice: Dice, patches: jax.Array) -> jax.Array:
    return jnp.clip(patches + dice.uniform(0, 2.5), 0, 1)


def _slope(dice: Dice, height: jax.Array) -> jax.Array:
    """Of round bumps or of creases, in one direction; its variance is 1."""
    height = jnp.where(dice.chance(0.4), jnp.abs(height), height)
    angle = dice.uniform(0, 2 * jnp.pi)
    down, across = jnp.gradient(height)
    slope = down * jnp.cos(angle) + across * jnp.sin(angle)
    return slope / jnp.sqrt((slope**2).mean() + 1e-12)


def _repainted(
    dice: Dice, own: jax.Array, paint: jax.Array, photograph: jax.Array, subject: jax.Array
) -> jax.Array:
    """Its own paint, the spare one, a blend of them, or a print of the map."""
    printed = (photograph / (photograph + photograph.mean() + 1e-6))[:, ::-1] ** 2
    choice = dice.uniform()
    painted = jnp.select([choice < 0.35, choice < 0.45], [paint, jnp.sqrt(own * paint)], printed)
    albedo = jnp.where(subject & (choice < 0.5), painted, own)
    # A mix of the channels: none at all, another hue, or a paler one.
    order = jnp.where(dice.chance(0.25), jnp.argsort(dice.uniform(count=3)), jnp.arange(3))
    fade = dice.chance(0.25) * dice.uniform()
    mix = jnp.eye(3)[order] * (1 - fade) + fade / 3
    return settled(jnp.clip(mixed(mix.T, albedo), 0.008, 0.95))


def _marked(
    dice: Dice, albedo: jax.Array, shadings: jax.Array, patches: jax.Array, where: Array
) -> jax.Array:
    """Darker paint, with a pale one on the parts that face the last light."""
    lamp = grey(shadings[-1])
    facing = lamp / (lamp + grey(shadings[0]) + 1e-6)
    area = where.sum() + 1e-6
    facing -= (facing * where).sum() / area
    facing *= jax.lax.rsqrt((facing**2 * where).sum() / area + 1e-6)
    field = facing + dice.uniform(0, 0.6) * patches.T - dice.uniform(0.2, 1.3)
    cover = settled(jnp.clip(0.5 + field * dice.log_uniform(1.5, 12), 0, 1))
    pale = jnp.minimum(dice.uniform(0.5, 0.85) * dice.cast(0.15), 0.95)
    return albedo + (pale * cover + albedo * dice.uniform(0.3, 0.9) * (1 - cover) - albedo) * where


def recoloured(dice: Dice, render: Render) -> Render:
    """The same render, in slightly other colours and gloss."""
    light, paint = dice.cast(0.12).reshape(3), dice.cast(0.05).reshape(3)
    albedo = jnp.where(dice.chance(0.15), render.albedo[..., ::-1], render.albedo)
    return render._replace(
        albedo=albedo * paint / paint.max(),
        shading=render.shading * light,
        specular=render.specular * light * dice.uniform(0.5, 1.4),
        background=render.background * light,
    )


def _light_mix(dice: Dice, shadings: jax.Array, mask: Array, chances: Chances) -> jax.Array:
    """A gain for each light, [L, 3, 1, 1]: the map alone, lamps in a dark room, or both."""
    colours = (shadings * mask).sum(axis=(2, 3), keepdims=True) / (mask.sum() + 1e-6) + 1e-6
    brightness = colours.mean(axis=1, keepdims=True)
    # A camera's white balance takes out most of the map's colour.
    tinted = dice.chance(chances.tinted_light)
    balance = (brightness[0] / colours[0]) ** (~tinted * jnp.minimum(dice.uniform(0.6, 1.3), 1))
    setting = dice.uniform()
    ambient = jnp.where(setting < 0.58, dice.log_uniform(0.3, 1.5), dice.log_uniform(0.005, 0.2))
    gains = [ambient * balance / jnp.maximum(brightness[0], 0.05)]
    for index in range(1, len(colours)):
        power = dice.chance(0.4) * dice.log_uniform(0.1, 1) if index > 1 else 1.0
        cast = dice.cast(jnp.where(tinted & (setting < 0.58), 0.2, 0.03))
        gains.append((setting > 0.27) * power * cast / jnp.maximum(brightness[index], 0.25))
    mix = jnp.stack(gains) * dice.cast(0.025)
    return mix * dice.log_uniform(0.7, 1.4) / ((mix * colours).mean() * len(colours))


def _gloss(dice: Dice, speculars: jax.Array, lights: jax.Array, chances: Chances) -> jax.Array:
    # The paper's renders mirror the map several times as strongly as paint or plastic does.
    mirror = jnp.where(dice.chance(0.2), dice.uniform(1, 4), 1)
    gains = [lights[0] * mirror, *lights[1:]]
    specular = settled(sum(x * gain for x, gain in zip(speculars, gains, strict=True)))
    # A power shortens a highlight's tails, as a smoother finish does.
    power = dice.chance(chances.glaze) * dice.uniform(0.3, 1.2)
    light = grey(specular) + 1e-9
    bright = (light**2).sum() / light.sum()
    glaze = settled(raised(jnp.minimum(light / bright, 3), power))
    return specular * glaze * dice.log_uniform(0.3, 1.8) * dice.chance(chances.gloss)


def _backdrop(dice: Dice, seen: jax.Array, paint: jax.Array, patches: jax.Array) -> jax.Array:
    """The map, a plain colour from black to white, or a painted wall."""
    plain = jnp.where(dice.chance(0.4), 0.002, dice.log_uniform(0.01, 3)) * dice.cast(0.1)
    wall = paint * settled(jnp.exp(dice.uniform(0, 0.5) * patches)) * dice.log_uniform(0.2, 1.5)
    choice = dice.uniform()
    return jnp.select([choice < 0.5, choice < 0.7], [plain, wall], seen + 0.03 * dice.uniform())
