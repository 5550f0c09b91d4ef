"""Edits in the space of the layers (the paper's section 7): another paint, or another gloss."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np
from PIL import ImageColor

from nli_jax.errors import InputError
from nli_jax.imaging.colour import luminance, oklab, srgb_to_linear
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.resampling import fitted, resize

type Colour = str | Sequence[float]
"""sRGB: a CSS colour, or three integers up to 255. Three floats are linear."""

_SAMPLES = 128


@dataclasses.dataclass(frozen=True)
class Edit:
    """The defaults change nothing.

    Attributes:
        recolour: the new paint. The old one's texture stays, as do the shading and highlights.
        near: recolour only the paint that is near this colour,
        at: or near the paint at this pixel, (x, y) from the top left.
        tolerance: how near: 0.1 is one shade, 0.3 one hue, and 2 everything.
        specular: multiplies the highlights; 0 removes them.
        blur: spreads the highlights over this percentage of the picture's longer side.
    """

    recolour: Colour | None = None
    near: Colour | None = None
    at: tuple[int, int] | None = None
    tolerance: float = 0.3
    specular: float = 1.0
    blur: float = 0.0

    def __post_init__(self) -> None:
        for name, most in (("tolerance", 10), ("specular", 100), ("blur", 100)):
            if not 0 <= getattr(self, name) <= most:
                raise InputError(f"{name} must be from 0 to {most}, not {getattr(self, name)}")
        if self.near is not None and self.at is not None:
            raise InputError("near and at each pick a paint: give only one of them")
        if self.recolour is None and (self.near is not None or self.at is not None):
            raise InputError("near and at pick the paint to recolour: give recolour too")
        for colour in (self.recolour, self.near):
            if colour is not None:
                linear_colour(colour)

    @property
    def changes_nothing(self) -> bool:
        return self.recolour is None and self.specular == 1 and not self.blur


def linear_colour(colour: Colour) -> np.ndarray:
    try:
        if isinstance(colour, str):
            bare = len(colour) == 6 and not colour.lower().strip("0123456789abcdef")
            text = f"rgb({colour})" if colour[:1].isdigit() and not bare else "#" * bare + colour
            colour = ImageColor.getrgb(text)[:3]
        values = np.array(colour).reshape(3)
        integers = values.dtype.kind in "iu"
        if values.min() >= 0 and values.max() <= (255 if integers else 1):
            return (srgb_to_linear(values / 255) if integers else values).astype(np.float32)
    except (ValueError, TypeError):
        pass
    raise InputError(f"{colour!r} is not a colour: use a name, #rrggbb, or r,g,b up to 255")


class Editor:
    """Applies an edit to one picture, or to a video's frames in order.

    Attributes:
        found: whether any picture so far had some of the paint to recolour.
    """

    def __init__(self, edit: Edit) -> None:
        self._edit, self.found = edit, edit.recolour is None
        self._picked = None if edit.near is None else _paint(linear_colour(edit.near))
        self._brightness = 0.0

    def change(
        self, layers: Layers, weight: np.ndarray, seconds: float = math.inf
    ) -> Callable[[slice], np.ndarray]:
        """From some rows to what the edit adds to them, in linear RGB: exactly 0 for no change.

        Args:
            layers: the picture.
            weight: [H, W], how much of the edit each pixel gets.
            seconds: since the last frame.
        """
        edit = self._edit
        paint = None if edit.recolour is None else self._new_paint(layers, weight, seconds)
        spread = _blurred(layers, edit.blur) if edit.blur else None

        def change(rows: slice) -> np.ndarray:
            albedo, shading, specular = (layer[rows] for layer in layers[:3])
            gloss = specular if spread is None else resize(spread, weight.shape, rows)
            total = gloss * np.float32(edit.specular) - specular
            if paint is not None:
                painted = np.minimum(luminance(albedo)[..., None] * paint, 1)
                total += (painted - albedo) * shading * self._nearness(albedo)[..., None]
            return total * weight[rows, :, None]

        return change

    def _new_paint(self, layers: Layers, weight: np.ndarray, seconds: float) -> np.ndarray | None:
        """The new colour for each unit of the old luminance."""
        if self._edit.at is not None and self._picked is None:
            self._picked = _paint(_albedo_at(layers, *self._edit.at))
        # A sample of the pixels is enough, unless the part is too small to be in it.
        for step in (max(1, max(weight.shape) // _SAMPLES), 1):
            albedo = layers.albedo[::step, ::step]
            share = weight[::step, ::step] * self._nearness(albedo)
            if share.sum() > 20:
                break
        if not share.any():
            return None
        brightness = max(float(np.average(luminance(albedo), weights=share)), 1e-4)
        kept = math.exp(-seconds / 2) * self.found
        self._brightness, self.found = kept * self._brightness + (1 - kept) * brightness, True
        return linear_colour(self._edit.recolour) / self._brightness  # type: ignore[arg-type]

    def _nearness(self, albedo: np.ndarray) -> np.ndarray:
        if self._picked is None:
            return np.ones(albedo.shape[:2], np.float32)
        squares = sum((a - b) ** 2 for a, b in zip(_paint(albedo), self._picked, strict=True))
        t = np.clip(3 - 2.5 * np.sqrt(squares) / (self._edit.tolerance + 1e-6), 0, 1)
        return t * t * (3 - 2 * t)


def _paint(albedo: np.ndarray) -> tuple[np.ndarray, ...]:
    """Coordinates in which all reds are close, whether dark, vivid or dull; but not all greys."""
    lightness, a, b = oklab(albedo + np.float32(0.004))
    chroma = np.sqrt(a * a + b * b) + 1e-9
    squeeze = np.tanh(4 * chroma / lightness) / chroma
    return a * squeeze, b * squeeze, 0.2 * np.log(lightness * lightness * lightness + 0.02)


def _albedo_at(layers: Layers, x: int, y: int) -> np.ndarray:
    height, width = layers.mask.shape
    if not (0 <= x < width and 0 <= y < height):
        raise InputError(f"{x},{y} is outside the picture, which is {width}x{height}")
    if not layers.mask[y, x]:
        raise InputError(f"{x},{y} is outside the mask")
    reach = max(1, max(height, width) // 400)
    patch = np.s_[max(0, y - reach) : y + reach + 1, max(0, x - reach) : x + reach + 1]
    return np.median(layers.albedo[patch][layers.mask[patch] > 0], axis=0)


def _blurred(layers: Layers, percentage: float) -> np.ndarray:
    """The specular, spread over the object alone; as small as so smooth a picture can be."""
    from scipy import ndimage  # Slow to import, and the other edits do not need it.

    shape = fitted(layers.mask.shape, math.ceil(400 / percentage))
    sigma = percentage / 100 * max(shape)
    specular, cover = (
        ndimage.gaussian_filter(resize(x, shape), sigma, axes=(0, 1))
        for x in (layers.specular, layers.mask)
    )
    return specular / np.maximum(cover, 1e-3)[..., None]
