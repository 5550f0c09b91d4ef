"""`nli_jax.decompose`."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from nli_jax.errors import InputError
from nli_jax.imaging.decoding import Source
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.reading import read_input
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
