"""Changes the size of float images."""

import numpy as np
from PIL import Image


def fitted(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    """A height and width, shrunk if need be until neither is above `size`."""
    return tuple(max(1, round(extent * min(1, size / max(shape)))) for extent in shape)


def resize(image: np.ndarray, shape: tuple[int, ...], rows: slice = slice(None)) -> np.ndarray:
    """[H, W] or [H, W, C] to `shape` (height, width): bilinear, and filtered when shrinking.

    Only `rows` of the result are worked out.
    """
    if image.shape[:2] == tuple(shape):
        return image[rows]
    if image.ndim == 3:
        return np.stack(
            [resize(plane, shape, rows) for plane in np.moveaxis(image, -1, 0)], axis=-1
        )
    top, bottom, _ = rows.indices(shape[0])
    box = (0, top * len(image) / shape[0], image.shape[1], bottom * len(image) / shape[0])
    plane = Image.fromarray(image.astype(np.float32, copy=False))
    return np.asarray(plane.resize((shape[1], bottom - top), Image.Resampling.BILINEAR, box))


def resize_object(image: np.ndarray, mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`resize` over a mask's pixels alone, so that what lies outside cannot tint the outline."""
    if mask.min() == 1:
        return resize(image, shape)
    cover = np.maximum(resize(mask, shape), 1e-12)
    planes = [resize(plane * mask, shape) / cover for plane in np.moveaxis(image, -1, 0)]
    return np.stack(planes, axis=-1)
