"""Turns files, PIL images and arrays into upright, linear RGB."""

import contextlib
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import imagecodecs
import numpy as np
import OpenImageIO as oiio
from PIL import Image, ImageOps, JpegImagePlugin, PngImagePlugin

from nli_jax.errors import InputError
from nli_jax.imaging.colour import srgb_to_linear

Source: TypeAlias = str | os.PathLike[str] | Image.Image | np.ndarray

MAX_PIXELS = 250_000_000
IMAGE_SUFFIXES = tuple(".jpg .jpeg .jpe .jfif .png .tif .tiff .webp .bmp .exr .hdr .heic .heif .hif".split())

oiio.attribute("imageinput:strict", 1)
oiio.attribute("oiio:print_uncaught_errors", 0)


class Picture(NamedTuple):
    """rgb: [H, W, 3] float32, linear, >= 0. alpha: [H, W] float32 in 0..1, or None."""

    rgb: np.ndarray
    alpha: np.ndarray | None


class _Stored(NamedTuple):
    """Pixels as their source holds them: colour is [H, W, 1, 3 or 4 (CMYK)]."""

    colour: np.ndarray
    alpha: np.ndarray | None = None
    profile: bytes | None = None


def describe(source: Source, role: str = "image") -> str:
    """What to call a source in a message."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"the {role}"


def read_picture(source: Source, linear: bool | None = None) -> Picture:
    """Reads an image.

    Args:
        source: a path, a PIL image, or an [H, W] or [H, W, 1 to 4] array.
        linear: whether the values are linear. None: floats are, and integers follow their ICC
            profile, or else sRGB.
    """
    name = describe(source)
    colour, alpha, profile = _load(source, name)
    if linear is None:
        linear = colour.dtype.kind == "f"
    # Editors that change an image's mode often leave its old profile in.
    space = profile[16:20] if profile else b""
    if space == b"RGB " and colour.shape[-1] == 1:
        colour = colour.repeat(3, axis=-1)
    elif space in (b"GRAY", b"CMYK") and colour.shape[-1] != {b"GRAY": 1, b"CMYK": 4}[space]:
        profile = None
    if profile and (not linear or colour.shape[-1] == 4):
        rgb = _apply_profile(colour, profile, name)
    elif linear:
        rgb = _unit_range(colour)
    elif colour.dtype.kind == "f":
        rgb = srgb_to_linear(_unit_range(colour))
    else:
        levels = np.arange(np.iinfo(colour.dtype).max + 1, dtype=colour.dtype)
        rgb = srgb_to_linear(_unit_range(levels))[colour]
    if rgb.shape[-1] == 1:
        rgb = rgb.repeat(3, axis=-1)
    return Picture(rgb, None if alpha is None else np.minimum(_unit_range(alpha), 1))


def read_mask(source: Source) -> np.ndarray:
    """Reads a mask as [H, W] float32 in 0..1.

    A source with transparency gives its alpha. Any other gives its brightness over its largest
    value, so 0/1, 0/255 and 0/65025 are the same mask.
    """
    if isinstance(source, np.ndarray) and source.dtype.kind in "iu":
        source = source.astype(np.float32)
    colour, alpha, _ = _load(source, describe(source, "mask"))
    transparent = alpha is not None and alpha.min() < alpha.max()
    mask = _unit_range(alpha if alpha is not None and transparent else colour.max(axis=-1))
    return mask / mask.max() if mask.any() else mask


def _load(source: Source, name: str) -> _Stored:
    if isinstance(source, str | os.PathLike):
        stored = _from_file(Path(source))
    elif isinstance(source, Image.Image):
        stored = _from_pil(source, name)
    else:
        stored = _from_array(np.asarray(source), name)
    _check_size(stored.colour.shape[0], stored.colour.shape[1], name)
    for values in (stored.colour, stored.alpha):
        if values is not None and values.dtype.kind == "f" and not np.isfinite(values).all():
            raise InputError(f"{name} holds NaN or infinite values")
    return stored


def _check_size(height: int, width: int, name: str) -> None:
    if not 0 < height * width <= MAX_PIXELS:
        limit = f"from 1 pixel to {MAX_PIXELS // 10**6} megapixels"
        raise InputError(f"{name} is {width}x{height}; an image may have {limit}")


@contextlib.contextmanager
def _decoding(name: object) -> Iterator[None]:
    try:
        yield
    except (OSError, SyntaxError, IndexError, struct.error) as error:  # As Pillow raises them.
        raise InputError(f"{name} is truncated or damaged") from error


def _from_file(path: Path) -> _Stored:
    if not path.is_file():
        raise InputError(f"{path} is a folder" if path.is_dir() else f"{path} does not exist")
    with path.open("rb") as file:
        signature = file.read(4)
    if not signature:
        raise InputError(f"{path} is empty")
    # OpenImageIO reads every depth, but it takes half a JPEG for a whole one, has libpng print
    # complaints of its own, and turns inks into RGB without their profile.
    if signature.startswith(b"\xff\xd8"):
        with _decoding(path), JpegImagePlugin.JpegImageFile(path) as photograph:
            return _from_pil(photograph, str(path))
    if signature == b"\x89PNG":
        with _decoding(path), PngImagePlugin.PngImageFile(path) as chunks:
            chunks.verify()
    hints = oiio.ImageSpec()
    hints["oiio:UnassociatedAlpha"] = 1
    buffer = oiio.ImageBuf(str(path), 0, 0, hints)
    spec = buffer.spec()
    if buffer.has_error:
        raise InputError(f"{path} is truncated, damaged or not an image in a supported format")
    _check_size(spec.height, spec.width, str(path))
    if spec.get("tiff:ColorSpace") == "CMYK":
        with _decoding(path), Image.open(path) as image:
            return _from_pil(image, str(path))
    if not buffer.read(force=True):
        raise InputError(f"{path} is truncated or damaged")
    if buffer.orientation != 1:
        buffer = oiio.ImageBufAlgo.reorient(buffer)
    kept = {oiio.UINT8: "uint8", oiio.UINT16: "uint16"}.get(spec.format.basetype, "float")
    pixels = buffer.get_pixels(oiio.TypeDesc(kept))
    has_alpha = spec.alpha_channel >= 0 or spec.nchannels == 2
    profile = spec.get("ICCProfile")
    colour = pixels[..., : 3 if spec.nchannels >= 3 else 1]
    alpha = pixels[..., spec.alpha_channel] if has_alpha else None
    return _Stored(colour, alpha, None if profile is None else bytes(profile))


def _from_pil(image: Image.Image, name: str) -> _Stored:
    profile = image.info.get("icc_profile")
    _check_size(image.height, image.width, name)
    with _decoding(name):
        image = ImageOps.exif_transpose(image)
    if image.mode == "CMYK" and profile and profile[16:20] == b"CMYK":
        return _Stored(np.asarray(image), None, profile)
    if image.mode.startswith("I"):
        pixels = np.asarray(image).clip(0, 65535).astype(np.uint16)
    elif image.mode == "F":
        pixels = np.asarray(image)
    else:
        mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
        pixels = np.asarray(image.convert(mode + "A" * image.has_transparency_data))
    return _from_array(pixels, name)._replace(profile=profile)


def _from_array(pixels: np.ndarray, name: str) -> _Stored:
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or not 1 <= pixels.shape[-1] <= 4:
        raise InputError(f"{name} has shape {pixels.shape}, not [H, W] or [H, W, 1 to 4]")
    if pixels.dtype == bool:
        pixels = pixels.astype(np.float32)
    if pixels.dtype.kind != "f" and pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(
            f"{name} is {pixels.dtype}, whose white is unclear: use uint8, uint16 or float"
        )
    if pixels.shape[-1] in (2, 4):
        return _Stored(pixels[..., :-1], pixels[..., -1])
    return _Stored(pixels)


def _unit_range(values: np.ndarray) -> np.ndarray:
    """Integers as 0..1. Negative floats, which resampling and wide gamuts leave, become 0."""
    if values.dtype.kind == "f":
        return np.maximum(values, 0, dtype=np.float32)
    return values.astype(np.float32) / np.float32(np.iinfo(values.dtype).max)


def _apply_profile(colour: np.ndarray, profile: bytes, name: str) -> np.ndarray:
    d65 = (0.3127, 0.3290, 1.0)
    rec709 = (0.64, 0.33, 1.0, 0.30, 0.60, 1.0, 0.15, 0.06, 1.0)
    try:
        rgb = imagecodecs.cms_transform(
            np.ascontiguousarray(colour[..., 0] if colour.shape[-1] == 1 else colour),
            profile,
            imagecodecs.cms_profile("rgb", whitepoint=d65, primaries=rec709, gamma=1.0),
            colorspace={1: "gray", 3: "rgb", 4: "cmyk"}[colour.shape[-1]],
            outcolorspace="rgb",
            outdtype=np.float32,
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
        )
    except imagecodecs.CmsError as error:
        raise InputError(f"{name} has a damaged colour profile") from error
    return np.maximum(rgb, 0)
