"""Cuts the object out of a photograph, at the size at which a network works."""

from typing import NamedTuple

import numpy as np

from nli_jax.errors import InputError
from nli_jax.imaging.layers import Array
from nli_jax.imaging.resampling import fitted, resize, resize_object
from nli_jax.networks import SIZE_STEP

_MARGIN = 0.02


class View(NamedTuple):
    """The part of an image that is in `box`, shrunk to `window` in the middle of a black square.

    Views share that shape, so that a network compiles once. `mask` is 0 or 1.
    """

    box: tuple[slice, slice]
    window: tuple[slice, slice]
    image: np.ndarray
    mask: np.ndarray
    shrunk: bool

    def spread(self, planes: Array) -> Array:
        """[C, S, S], with each pixel outside the mask set to the nearest one inside.

        Enlarging would otherwise mix the network's meaningless background into the outline.
        """
        if self.mask[self.window].all():
            return planes
        from scipy import ndimage  # Slow to import, and a whole frame does not need it.

        rows, columns = ndimage.distance_transform_edt(
            self.mask == 0, return_distances=False, return_indices=True
        )
        return (
            np.asarray(planes).reshape(len(planes), -1).take(rows * rows.shape[1] + columns, axis=1)
        )


def bounding_box(mask: np.ndarray) -> tuple[slice, slice]:
    """With a small margin."""
    if not (peak := mask.max()):
        raise InputError("the mask is empty: there is no object to decompose")
    # A matting tool leaves faint specks far from the object; they should not widen the box.
    solid = mask > 0.02 * peak
    spans = [np.flatnonzero(solid.any(axis=axis))[[0, -1]] for axis in (1, 0)]
    margin = round(_MARGIN * max(last - first for first, last in spans))
    rows, columns = (slice(max(0, first - margin), last + 1 + margin) for first, last in spans)
    return rows, columns


def frame(
    image: np.ndarray, mask: np.ndarray, size: int, crop: bool = True, square: bool = True
) -> View:
    """The mask's bounding box, or without `crop` the whole image; it is never enlarged.

    Without `square`, the black is only as large as a network needs.
    """
    box = bounding_box(mask) if crop else np.s_[:, :]
    image, mask = image[box], mask[box]
    shape = fitted(mask.shape, size)
    sides = [size if square else extent + -extent % SIZE_STEP for extent in shape]
    rows, columns = (slice((a - b) // 2, (a + b) // 2) for a, b in zip(sides, shape, strict=True))
    blank = np.zeros((*sides, 3), "f4"), np.zeros(sides, "f4")
    view = View(box, (rows, columns), *blank, shrunk=shape != mask.shape)
    small, inside = resize(image, shape), np.ones(shape, bool)
    if mask.min() < 1:
        cover = resize(mask, shape)
        inside = cover >= 0.5 * cover.max()
        small = np.where(inside[..., None], resize_object(image, mask, shape), small)
    view.image[view.window], view.mask[view.window] = small, inside
    return view
