"""Cuts the object out of a photograph, at the size at which a network works."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nli_jax.errors import InputError
from nli_jax.imaging.resampling import fitted, resize, resize_object

_MARGIN = 0.02


class View(NamedTuple):
    """A part of an image, shrunk: `image` is [h, w, 3], and `mask` [h, w], 0 or 1."""

    box: tuple[slice, slice]
    image: np.ndarray
    mask: np.ndarray

    def spread(self, values: np.ndarray) -> np.ndarray:
        """[h, w, C], with each pixel outside the mask set to the nearest one inside.

        Enlarging would otherwise mix the network's meaningless background into the outline.
        """
        if self.mask.all():
            return values
        nearest = ndimage.distance_transform_edt(
            self.mask == 0, return_distances=False, return_indices=True
        )
        return values[tuple(nearest)]


def frame(image: np.ndarray, mask: np.ndarray, size: int, crop: bool = True) -> View:
    """The mask's bounding box, or without `crop` the whole image, with a longer side of at most `size`."""
    if not mask.any():
        raise InputError("the mask is empty: there is no object to decompose")
    # A matting tool leaves faint specks far from the object; they should not widen the box.
    solid = mask > (0.02 * mask.max() if crop else -1)
    spans = [np.flatnonzero(solid.any(axis=axis))[[0, -1]] for axis in (1, 0)]
    margin = round(_MARGIN * max(last - first for first, last in spans))
    rows, columns = (slice(max(0, first - margin), last + 1 + margin) for first, last in spans)
    image, mask = image[rows, columns], mask[rows, columns]
    shape = fitted(mask.shape, size)
    if mask.min() == 1:
        return View((rows, columns), resize(image, shape), np.ones(shape, np.float32))

    cover = resize(mask, shape)
    inside = cover >= 0.5 * cover.max()
    small = np.where(inside[..., None], resize_object(image, mask, shape), resize(image, shape))
    return View((rows, columns), small, inside.astype(np.float32))
