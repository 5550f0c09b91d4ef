"""Pixels as their file holds them, and the way from there to linear sRGB and back."""

from typing import NamedTuple

import imagecodecs
import numpy as np

from nli_jax.errors import InputError
from nli_jax.imaging import colour as curves

_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}


def icc_profile(primaries: int, **curve: object) -> bytes:
    """For H.273 primaries, and a `gamma` or a tabulated `transferfunction`."""
    xyy = np.column_stack([curves.chromaticities(primaries), np.ones(3)]).ravel().tolist()
    return imagecodecs.cms_profile("rgb", whitepoint=(*curves.D65, 1.0), primaries=xyy, **curve)  # type: ignore[arg-type]


_WORKING = icc_profile(curves.SRGB_PRIMARIES, gamma=1.0)


class Stored(NamedTuple):
    """An upright picture.

    Attributes:
        colour: [H, W, C] uint8, uint16 or float; C is 1, 3, or 4 for inks.
        alpha: [H, W] of the same type, not multiplied in; or None.
        profile: the ICC profile that gives the values' meaning. Inks always have one.
        linear: with no profile, whether the values are linear or sRGB.
    """

    colour: np.ndarray
    alpha: np.ndarray | None = None
    profile: bytes | None = None
    linear: bool = False

    def read_as(self, linear: bool | None) -> "Stored":
        """Settles the values' meaning. None: floats are linear, and integers follow the profile."""
        colour, alpha, profile, _ = self
        linear = colour.dtype.kind == "f" if linear is None else linear
        # Editors that change an image's mode often leave its old profile in.
        space = profile[16:20] if profile else b""
        if space == b"RGB " and colour.shape[-1] == 1:
            colour = colour.repeat(3, axis=-1)
        elif space in (b"GRAY", b"CMYK") and colour.shape[-1] != {b"GRAY": 1, b"CMYK": 4}[space]:
            profile = None
        return Stored(colour, alpha, None if linear and colour.shape[-1] != 4 else profile, linear)

    def pixels(self) -> np.ndarray:
        """The colour, and then any alpha."""
        return self.colour if self.alpha is None else np.dstack([self.colour, self.alpha])

    def in_colour(self) -> "Stored":
        """Grey as RGB. A grey profile cannot describe that, so its values become sRGB's."""
        if self.colour.shape[-1] > 1:
            return self
        if self.profile and self.colour.dtype.kind != "f":
            rgb, kind = self.decode(self.colour), self.colour.dtype.type
            return Stored(curves.encode_transfer(rgb, curves.SRGB_TRANSFER, kind), self.alpha)
        return self._replace(colour=self.colour.repeat(3, axis=-1), profile=None)

    def in_eight_bits(self) -> "Stored":
        """Floats become sRGB; integers keep their meaning."""
        colour, alpha, profile, linear = self
        if colour.dtype == np.uint8:
            return self
        if colour.dtype.kind == "f" and linear:
            colour, linear = curves.linear_to_srgb(unit_range(colour)), False

        def narrow(x: np.ndarray) -> np.ndarray:
            return np.rint(unit_range(x).clip(0, 1) * 255).astype(np.uint8)

        return Stored(narrow(colour), None if alpha is None else narrow(alpha), profile, linear)

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Some of `colour` as float32 RGB in sRGB's primaries; negative outside their gamut."""
        if self.profile:
            rgb = _transform(values, self.profile, _WORKING, 3)
        elif self.linear:
            rgb = unit_range(values)
        elif values.dtype.kind == "f":
            rgb = curves.srgb_to_linear(unit_range(values))
        else:
            rgb = curves.transfer_table(values.dtype, curves.SRGB_TRANSFER).take(values)
        return rgb.repeat(3, axis=-1) if rgb.shape[-1] == 1 else rgb

    def changed(self, values: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Some of `colour`, with a change in linear RGB added.

        Only the difference goes through the profile, so a pixel with no change keeps its value.
        """
        before = self.decode(values)
        step = self._encode(curves.with_change(before, change)) - self._encode(before)
        if values.dtype.kind == "f":
            return np.maximum(values + step, np.minimum(values, 0)).astype(values.dtype)
        top = np.iinfo(values.dtype).max
        return np.rint(values + step * top).clip(0, top).astype(values.dtype)

    def _encode(self, rgb: np.ndarray) -> np.ndarray:
        channels = self.colour.shape[-1]
        if self.profile:
            # A profile's float inks are percentages.
            values = _transform(rgb, _WORKING, self.profile, channels)
            return values / 100 if channels == 4 else values
        rgb = curves.luminance(rgb)[..., None] if channels == 1 else rgb
        return rgb if self.linear else curves.linear_to_srgb(np.maximum(rgb, 0))


def unit_range(values: np.ndarray) -> np.ndarray:
    """Integers as 0..1. Negative floats, which resampling and wide gamuts leave, become 0."""
    if values.dtype.kind == "f":
        return np.maximum(values, 0, dtype=np.float32)
    return values.astype(np.float32) / np.float32(np.iinfo(values.dtype).max)


def _transform(values: np.ndarray, source: bytes, target: bytes, channels: int) -> np.ndarray:
    try:
        result = imagecodecs.cms_transform(
            np.ascontiguousarray(values[..., 0] if values.shape[-1] == 1 else values),
            source,
            target,
            colorspace=_SPACES[values.shape[-1]],
            outcolorspace=_SPACES[channels],
            outdtype=np.float32,
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
        )
    except imagecodecs.CmsError as error:
        raise InputError("its colour profile is damaged, or cannot be used") from error
    return result.reshape(*values.shape[:-1], channels)
