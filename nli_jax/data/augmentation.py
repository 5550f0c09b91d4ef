"""Composes training images from stored layers, on the device: one render gives endless samples."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from nli_jax.imaging.exposure import exposure_gain
from nli_jax.imaging.layers import Array, Layers
from nli_jax.rendering.tracer import Render


class Example(NamedTuple):
    """A record, cropped, as it travels to the device.

    Attributes:
        render: the layers. A real photograph is its `background`, with no `coverage`.
        paint: [H, W, 3], a spare albedo.
        seed: a uint32 that decides the composition, so that the number of devices does not.
    """

    render: Render
    paint: Array
    seed: Array


class Sample(NamedTuple):
    """What a network is given, and what it should answer where `truth.mask` is 1."""

    image: jax.Array
    mask: jax.Array
    truth: Layers


class _Dice:
    """Scalars and small vectors cut from one draw, which is far cheaper than a key for each."""

    def __init__(self, key: jax.Array) -> None:
        self._values = jax.random.uniform(key, (64,), minval=1e-6)
        self._used = 0

    def uniform(self, low: float = 0.0, high: float = 1.0, count: int | None = None) -> jax.Array:
        start, self._used = self._used, self._used + (count or 1)
        assert self._used <= len(self._values)
        values = low + (high - low) * self._values[start : self._used]
        return values if count else values[0]

    def log_uniform(self, low: float, high: float, count: int | None = None) -> jax.Array:
        return low * (high / low) ** self.uniform(count=count)

    def chance(self, probability: float, count: int | None = None) -> jax.Array:
        return self.uniform(count=count) < probability

    def cast(self, strength: float) -> jax.Array:
        """A light's colour: warmer or cooler, and less often greener or pinker."""
        warm, green = jax.scipy.special.ndtri(self.uniform(count=2)) * strength
        return jnp.exp(jnp.stack([warm, 0.3 * green, -1.3 * warm]))


def as_rendered(example: Example) -> Sample:
    """The paper's input: the object over its background."""
    render = example.render
    truth = render.layers()
    gain = exposure_gain(render.image(), render.mask)
    # The sun, in a corner of the background, would swamp the batch statistics.
    ceiling = jnp.where(render.mask[..., None] == 1, jnp.inf, 1)
    inside = (render.mask > 0.5).astype(jnp.float32)
    return Sample(
        jnp.minimum(render.image() * gain, ceiling),
        inside,
        Layers(truth.albedo, truth.shading * gain, truth.specular * gain, inside),
    )


def as_photographed(example: Example) -> Sample:
    """Another paint, mix of lights, gloss and camera; and sometimes no mask."""
    render = example.render
    scalars, pixels = jax.random.split(jax.random.key(example.seed))
    dice = _Dice(scalars)
    albedo = _repainted(dice, render, example.paint)
    lights = _light_mix(dice, render)
    shading, specular = (
        sum(x[i] * gain for i, gain in enumerate(lights)) for x in (render.shading, render.specular)
    )
    # A tone curve's contrast is a power, which a product passes on to its factors.
    shading = (shading + 1e-6) ** dice.log_uniform(0.9, 1.35)
    specular *= dice.chance(0.65) * dice.log_uniform(0.4, 2.5)

    softness = dice.uniform(0, 0.2)
    coverage = _blur(render.coverage[..., None], softness)
    albedo, shading, specular = (
        _blur(x * render.coverage[..., None], softness) / (coverage + 1e-6)
        for x in (albedo, shading, specular)
    )

    unmasked = dice.chance(0.3)
    known = (jnp.where(unmasked, render.coverage, render.mask) > 0.5).astype(jnp.float32)
    gain = exposure_gain(albedo * shading, known)
    diffuse, specular = albedo * shading * gain, specular * gain
    white = (diffuse * known[..., None]).max() * dice.log_uniform(0.9, 4)
    specular = jnp.maximum(jnp.minimum(diffuse + specular, white) - diffuse, 0)

    backdrop = render.background * lights[0] * gain + 0.03 * dice.uniform()
    backdrop = jnp.where(dice.chance(0.4), dice.log_uniform(0.01, 4) * dice.cast(0.1), backdrop)
    # Under a mask, the outline may or may not have been cleaned of the background.
    coverage = jnp.where(unmasked | dice.chance(0.3), coverage, coverage > 0)
    image = (diffuse + specular) * coverage + backdrop * (1 - coverage)
    grain = jax.random.uniform(pixels, image.shape, minval=-1) * jnp.sqrt(image + 0.01)
    image = jnp.clip(image + grain * dice.log_uniform(0.001, 0.02), 0, white)

    truth = Layers(albedo, shading * gain, specular * coverage, known)
    composed = Sample(image, jnp.where(unmasked, 1.0, known), truth)
    real = render.coverage.max() == 0
    return jax.tree.map(lambda a, b: jnp.where(real, a, b), as_rendered(example), composed)


def _repainted(dice: _Dice, render: Render, paint: jax.Array) -> jax.Array:
    own = render.albedo
    choice = dice.uniform()
    painted = jnp.where(choice < 0.4, paint, jnp.sqrt(own * paint))
    albedo = own + (painted - own) * (choice < 0.5) * (
        render.mask[..., None] > 0.5 * render.coverage[..., None]
    )
    # A mix of the channels: none at all, another hue, or a paler one.
    shuffle = jnp.eye(3)[
        jnp.where(dice.chance(0.25), jnp.argsort(dice.uniform(count=3)), jnp.arange(3))
    ]
    fade = dice.chance(0.25) * dice.uniform()
    mix = shuffle * (1 - fade) + fade / 3
    albedo = sum(albedo[..., channel, None] * mix[channel] for channel in range(3))
    return jnp.clip(albedo, 0.008, 0.95) ** (
        dice.log_uniform(0.7, 1.3) * dice.log_uniform(0.9, 1.1, 3)
    )


def _light_mix(dice: _Dice, render: Render) -> jax.Array:
    """A gain for each light and channel, [L, 3]: the map alone, lamps in a dark room, or both."""
    inside = render.mask[..., None]
    colours = (render.shading * inside).sum(axis=(1, 2)) / (inside.sum() + 1e-6) + 1e-6
    brightness = colours.mean(axis=-1, keepdims=True)
    # A camera's white balance takes out most of the map's colour.
    balance = (brightness[0] / colours[0]) ** jnp.minimum(dice.uniform(0.6, 1.3), 1)
    setting = dice.uniform()
    ambient = jnp.where(setting < 0.58, dice.log_uniform(0.3, 1.5), dice.log_uniform(0.005, 0.2))
    gains = [ambient * balance / jnp.maximum(brightness[0], 0.05)]
    for index in range(1, len(colours)):
        power = dice.chance(0.4) * dice.log_uniform(0.1, 1) if index > 1 else 1.0
        gains.append(
            (setting > 0.27) * power * dice.cast(0.03) / jnp.maximum(brightness[index], 0.25)
        )
    mix = jnp.stack(gains) * dice.cast(0.025)
    return mix * dice.log_uniform(0.7, 1.4) / ((mix * colours).mean() * len(colours))


def _blur(x: jax.Array, side: jax.Array) -> jax.Array:
    """Nothing lies beyond the crop, so its rim is softened like any other outline."""
    padded = jnp.pad(x, ((1, 1), (1, 1), (0, 0)))
    neighbours = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    return (x + side * neighbours) / (1 + 4 * side)


Compose = Callable[[Example], Sample]
COMPOSITIONS: dict[str, Compose] = {"rendered": as_rendered, "photo": as_photographed}


def compose_batch(compose: Compose, batch: Example) -> Sample:
    """Composes each example of a batch, in float32."""
    render, paint = jax.tree.map(lambda x: x.astype(jnp.float32), (batch.render, batch.paint))
    # Behind a barrier, or XLA would work the image out again inside each of its users.
    return jax.lax.optimization_barrier(jax.vmap(compose)(Example(render, paint, batch.seed)))
