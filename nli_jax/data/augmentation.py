"""Composes training images from stored layers, on the device: one render gives endless samples."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from nli_jax.compiling import settled
from nli_jax.data.camera import developed, rough_outline, through_lens
from nli_jax.data.chances import Chances
from nli_jax.data.dice import Dice
from nli_jax.data.restaging import recoloured, restaged
from nli_jax.imaging.exposure import exposure_gain
from nli_jax.imaging.layers import Array, Layers
from nli_jax.rendering.tracer import Render

_USUAL = Chances()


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


def as_photographed(example: Example, chances: Chances = _USUAL) -> Sample:
    """Another paint, mix of lights, finish and camera; and a mask that may be rough, or none."""
    render = example.render
    dice = Dice(example.seed, render.mask.shape)
    scene = through_lens(dice, restaged(dice, render, example.paint, chances), chances)

    unmasked, rough = dice.chance(chances.no_mask), dice.chance(chances.rough_mask)
    shown = unmasked | jnp.where(rough, rough_outline(dice, scene.mask), scene.mask > 0.5)
    known = (shown & (jnp.where(unmasked, scene.coverage, scene.mask) > 0.5)).astype(jnp.float32)
    # Under a close mask, the outline may or may not have been cleaned of the background.
    cleaned = ~unmasked & ~rough & dice.chance(0.7)
    scene = scene._replace(coverage=jnp.where(cleaned, scene.coverage > 0.01, scene.coverage))

    picture, truth = developed(dice, scene, known, chances)
    image, albedo, shading, specular = (jnp.moveaxis(x, 0, -1) for x in (picture, *truth[:3]))
    gain = exposure_gain(image, known)
    truth = Layers(albedo, shading * gain, specular * gain, known)
    composed = Sample(image * gain, shown.astype(jnp.float32), truth)
    real = render.coverage.max() == 0
    plain = ~real & dice.chance(chances.plain) & ~render.shading[1:].any()
    # Neither kind has lamps.
    first = render._replace(shading=render.shading[:1], specular=render.specular[:1])
    bare = as_rendered(example._replace(render=_either(plain, recoloured(dice, first), first)))
    return _either(real | plain, bare, composed)


def _either[Tree](condition: Array, one: Tree, other: Tree) -> Tree:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), one, other)


def compose_batch(compose: Callable[[Example], Sample], batch: Example) -> Sample:
    """Composes each example of a batch, in float32."""
    render, paint = jax.tree.map(lambda x: x.astype(jnp.float32), (batch.render, batch.paint))
    # Behind a barrier, or XLA would work the image out again inside each of its users.
    return settled(jax.vmap(compose)(Example(render, paint, batch.seed)))
