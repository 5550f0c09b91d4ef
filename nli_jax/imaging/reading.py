"""Reads pictures as linear RGB, and masks."""

from typing import NamedTuple

import numpy as np

from nli_jax.errors import InputError
from nli_jax.imaging.bands import in_bands
from nli_jax.imaging.decoding import Source, decode, describe
from nli_jax.imaging.stored import Stored, unit_range


class Picture(NamedTuple):
    """rgb: [H, W, 3] float32, linear, >= 0. alpha: [H, W] float32 in 0..1, or None."""

    rgb: np.ndarray
    alpha: np.ndarray | None


def read_picture(source: Source, linear: bool | None = None) -> Picture:
    """Reads an image.

    Args:
        source: a path, a PIL image, or an [H, W] or [H, W, 1 to 4] array.
        linear: whether the values are linear. None: floats are, and integers follow their ICC
            profile, or else sRGB.
    """
    return to_picture(decode(source).read_as(linear), describe(source))


def to_picture(stored: Stored, name: str) -> Picture:
    rgb = np.empty((*stored.colour.shape[:2], 3), np.float32)
    try:
        in_bands(lambda y: np.maximum(stored.decode(stored.colour[y]), 0, out=rgb[y]), rgb.shape)
    except InputError as error:
        raise InputError(f"{name} has a damaged colour profile") from error
    return Picture(rgb, None if stored.alpha is None else np.minimum(unit_range(stored.alpha), 1))


def read_mask(source: Source, role: str = "mask") -> np.ndarray:
    """Reads a mask as [H, W] float32 in 0..1.

    A source with transparency gives its alpha. Any other gives its brightness over its largest
    value, so 0/1, 0/255 and 0/65025 are the same mask.
    """
    if isinstance(source, np.ndarray) and source.dtype.kind in "iu":
        source = source.astype(np.float32)
    colour, alpha, *_ = decode(source, role)
    if alpha is not None and alpha.min() < alpha.max():
        mask = unit_range(alpha)
    else:
        mask = unit_range(np.maximum.reduce(list(np.moveaxis(colour, -1, 0))))
    return mask / mask.max() if mask.any() else mask


def fitting_mask(
    source: Source, shape: tuple[int, ...], name: str, role: str = "mask"
) -> np.ndarray:
    """A mask that is not empty, and has the height and width of the image called `name`."""
    mask = read_mask(source, role)
    if mask.shape != shape[:2]:
        wrong, right = ("{1}x{0}".format(*x) for x in (mask.shape, shape))
        raise InputError(
            f"{describe(source, role)} is {wrong}, but {name} is {right}: "
            f"a {role} must be the image's size"
        )
    if not mask.any():
        raise InputError(f"the {role} is empty: {describe(source, role)} is all black")
    return mask


def with_mask(picture: Picture, mask: Source | None, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The linear image, and `mask`, or else its alpha, or else the whole frame."""
    if mask is not None:
        return picture.rgb, fitting_mask(mask, picture.rgb.shape, name)
    if picture.alpha is None:
        return picture.rgb, np.ones(picture.rgb.shape[:2], np.float32)
    if not picture.alpha.any():
        raise InputError(f"the mask is empty: {name} is wholly transparent")
    return picture.rgb, picture.alpha


def read_input(
    image: Source, mask: Source | None, linear: bool | None
) -> tuple[np.ndarray, np.ndarray]:
    """A linear image, [H, W, 3], and a mask that fits it and is not empty, [H, W]."""
    return with_mask(read_picture(image, linear), mask, describe(image))
