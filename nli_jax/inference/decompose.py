"""`nli_jax.decompose`."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from nli_jax.errors import InputError
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.reading import Source, describe, read_mask, read_picture
from nli_jax.inference.model import DEFAULT, load_model


def decompose(
    image: Source | Sequence[Source],
    mask: Source | Sequence[Source | None] | None = None,
    model: str | os.PathLike[str] = DEFAULT,
    linear: bool | None = None,
) -> Any:
    """Splits a photograph into `albedo * shading + specular`.

    Args:
        image: a path, a PIL image or an [H, W, 3] array; a list of them; or a [B, H, W, 3] batch.
        mask: the object, at the image's size. By default it is the image's alpha, or else the whole
            frame. For several images, give one mask for all, or a list or [B, H, W] batch.
        model: "default", a training run's workdir, or an exported weights file.
        linear: whether the image's values are linear. By default floats are, and integers follow
            their colour profile, or else sRGB.

    Returns:
        `Layers` of float32, linear arrays at the image's size, which give the image back. The
        albedo is in 0..1; outside the mask it is the image, with shading 1 and specular 0.
        A list gives a list of `Layers`, and a batch gives one whose arrays have a batch axis.

    Raises:
        InputError: with the cause, if the image, the mask or the model cannot be used.
    """
    trained = load_model(model)
    batched = getattr(image, "ndim", 0) == 4
    if not batched and not isinstance(image, list | tuple):
        return trained.decompose(*read_input(image, mask, linear))  # type: ignore[arg-type]

    images: list[Any] = list(image)  # type: ignore[arg-type]
    several = isinstance(mask, list | tuple) or getattr(mask, "ndim", 0) > 2
    masks: list[Any] = list(mask) if several else [mask] * len(images)  # type: ignore[arg-type]
    if len(masks) != len(images):
        raise InputError(f"there are {len(images)} images but {len(masks)} masks")
    if batched and not images:
        raise InputError("the batch is empty")
    results = [
        trained.decompose(*read_input(i, m, linear)) for i, m in zip(images, masks, strict=True)
    ]
    return Layers(*map(np.stack, zip(*results, strict=True))) if batched else results


def read_input(
    image: Source, mask: Source | None, linear: bool | None
) -> tuple[np.ndarray, np.ndarray]:
    """A linear image, [H, W, 3], and a mask that fits it and is not empty, [H, W]."""
    pixels, cover = read_picture(image, linear)
    if mask is not None:
        cover = read_mask(mask)
        if cover.shape != pixels.shape[:2]:
            wrong, right = ("{1}x{0}".format(*x.shape) for x in (cover, pixels))
            raise InputError(
                f"{describe(mask, 'mask')} is {wrong}, but {describe(image)} is {right}: "
                "a mask must be the image's size"
            )
    if cover is None:
        return pixels, np.ones(pixels.shape[:2], np.float32)
    if not cover.any():
        cause = (
            f"{describe(image)} is wholly transparent"
            if mask is None
            else f"{describe(mask, 'mask')} is all black"
        )
        raise InputError(f"the mask is empty: {cause}")
    return pixels, cover
