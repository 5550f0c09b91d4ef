"""`nli_jax.lightness`: how light the paint is at each pixel, from any kind of model."""

import functools
import os
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from nli_jax.errors import InputError
from nli_jax.files import atomic, refuse_to_overwrite
from nli_jax.imaging.decoding import Source
from nli_jax.imaging.marks import PLAIN, grey_panel, mark_pairs
from nli_jax.imaging.reading import read_input
from nli_jax.imaging.resampling import fitted, resize
from nli_jax.imaging.sheet import labelled_grid, panel, white
from nli_jax.imaging.writing import write_image
from nli_jax.inference.detail import WHITE_ALBEDO
from nli_jax.inference.model import DEFAULT, Model, load_model
from nli_jax.judgements import judge
from nli_jax.networks import SIZE_STEP

Point = tuple[int, int]


def lightness(
    image: Source,
    mask: Source | None = None,
    model: str | os.PathLike[str] = DEFAULT,
    linear: bool | None = None,
) -> np.ndarray:
    """[H, W] float32 linear reflectance. Only its ratios mean anything.

    The arguments are those of `decompose`, for one image; `model` may also be a lightness model.
    """
    return lightness_map(load_model(model, any_kind=True), *read_input(image, mask, linear))


def lightness_map(model: Model, image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A decomposition's grey albedo; or a lightness model's map, with its white at 0.9."""
    if model.gives_layers:
        return model.decompose(image, mask).albedo.mean(axis=-1)
    shape = fitted(mask.shape, model.settings["size"])
    small = resize(image, shape)
    # Few padded sizes, so few compilations.
    padding = [(0, -n % (SIZE_STEP if max(shape) <= 192 else 4 * SIZE_STEP)) for n in shape]
    found = _apply(model.network, model.variables, np.pad(small, [*padding, (0, 0)], "symmetric"))
    found = np.asarray(found)[: shape[0], : shape[1]]
    if shape != mask.shape:  # Finer detail is taken for paint.
        black = 0.01 * small.mean() + 1e-20
        found = resize(found - np.log(small.mean(axis=-1) + black), mask.shape)
        found = found + np.log(image.mean(axis=-1) + black)
    return np.exp(found - np.percentile(found[mask > 0], 99)) * np.float32(WHITE_ALBEDO)


@functools.partial(jax.jit, static_argnums=0)
def _apply(network: nn.Module, variables: Any, image: jax.Array) -> jax.Array:
    return network.apply(variables, image[None])[0]  # type: ignore[return-value]


def write_lightness(
    path: Path,
    output: Path,
    mask: Path | None,
    model: str,
    linear: bool | None,
    points: tuple[Point, Point] | None,
    delta: float,
) -> str:
    """Writes the map, and for two points a picture of them. Gives what to tell the user."""
    files = output / "lightness.png", output / "comparison.png"
    refuse_to_overwrite([path, *filter(None, [mask])], files)
    trained, (image, cover) = load_model(model, any_kind=True), read_input(path, mask, linear)
    for x, y in points or ():
        if not (x < cover.shape[1] and y < cover.shape[0] and cover[y, x]):
            size = "{1}x{0}".format(*cover.shape)
            raise InputError(
                f"{x},{y} is outside the picture, which is {size}, or outside its mask"
            )
    found = lightness_map(trained, image, cover)
    write_image(files[0], np.broadcast_to(found[..., None], image.shape), cover)
    if not points:
        return str(files[0])

    first, second = (max(float(found[y, x]), 1e-10) for x, y in points)
    order = judge(np.log([first / second]), delta)
    shape = fitted(tuple(n * max(1, 384 // max(cover.shape)) for n in cover.shape), 640)
    small, whole = resize(image, shape), np.ones(shape)
    panels = {
        "photograph": panel(small / max(1, white(small, whole)), whole),
        "lightness": grey_panel(resize(found, shape)),
    }
    where = (np.array([points]) + 0.5) / cover.shape[::-1]
    marked = {name: mark_pairs(x, where, order, [PLAIN], "12") for name, x in panels.items()}
    with atomic(files[1]) as partial:
        labelled_grid([marked]).save(partial)
    verdict = {1: "Point 1 is lighter", -1: "Point 2 is lighter", 0: "They are about equal"}
    return f"{files[0]}\n{files[1]}\n{verdict[int(order[0])]}: {first:.3f} against {second:.3f}."
