"""Decodes files, PIL images and arrays into upright pixels, whatever their format."""

import contextlib
import os
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import pillow_heif
from PIL import Image, ImageOps, JpegImagePlugin, PngImagePlugin

from nli_jax.errors import InputError
from nli_jax.files import unicode_name
from nli_jax.imaging.colour import SRGB_PRIMARIES, SRGB_TRANSFER, decode_transfer
from nli_jax.imaging.layers import Array
from nli_jax.imaging.stored import Stored, icc_profile

type Source = str | os.PathLike[str] | Image.Image | Array

MAX_PIXELS = 250_000_000
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"),
    *(".exr", ".hdr", ".heic", ".heif", ".hif"),
)

oiio.attribute("imageinput:strict", 1)
oiio.attribute("oiio:print_uncaught_errors", 0)


def describe(source: Source, role: str = "image") -> str:
    """What to call a source in a message."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"the {role}"


def decode(source: Source, role: str = "image") -> Stored:
    """A path, a PIL image, or an [H, W] or [H, W, 1 to 4] array."""
    name = describe(source, role)
    if isinstance(source, str | os.PathLike):
        stored = _from_file(Path(source))
    elif isinstance(source, Image.Image):
        stored = _from_pil(source, name)
    else:
        stored = _from_array(np.asarray(source), name)
    check_size(stored.colour.shape[0], stored.colour.shape[1], name)
    for values in (stored.colour, stored.alpha):
        if values is not None and values.dtype.kind == "f" and not np.isfinite(values).all():
            raise InputError(f"{name} holds NaN or infinite values")
    return stored


def check_size(height: int, width: int, name: str) -> None:
    if not 0 < height * width <= MAX_PIXELS:
        limit = f"from 1 pixel to {MAX_PIXELS // 10**6} megapixels"
        raise InputError(f"{name} is {width}x{height}; an image may have {limit}")


def check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is a folder" if path.is_dir() else f"{path} does not exist")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty")


@contextlib.contextmanager
def _decoding(name: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        OSError,
        SyntaxError,
        IndexError,
        struct.error,
        ValueError,
        EOFError,
        RuntimeError,
    ) as error:
        # As Pillow and libheif raise them.
        raise InputError(f"{name} is truncated or damaged") from error


def _from_file(path: Path) -> Stored:
    check_file(path)
    with path.open("rb") as file:
        signature = file.read(12)
    # OpenImageIO reads every depth, but it takes half a JPEG for a whole one, has libpng print
    # complaints of its own, turns inks into RGB without their profile, and has no HEIC.
    if signature.startswith(b"\xff\xd8"):
        with _decoding(path), JpegImagePlugin.JpegImageFile(path) as photograph:
            return _from_pil(photograph, str(path))
    if pillow_heif.is_supported(signature):
        with _decoding(path):
            return _from_heif(path)
    profile = None
    if signature.startswith(b"\x89PNG"):
        with _decoding(path), PngImagePlugin.PngImageFile(path) as chunks:
            check_size(chunks.height, chunks.width, str(path))
            profile = _named_profile(chunks.info)
            chunks.verify()
    with unicode_name(path) as name:
        return _from_any_format(path, name, profile)


def _from_any_format(path: Path, name: str, profile: bytes | None) -> Stored:
    hints = oiio.ImageSpec()
    hints["oiio:UnassociatedAlpha"] = 1
    buffer = oiio.ImageBuf(name, 0, 0, hints)
    spec = buffer.spec()
    if buffer.geterror():
        raise InputError(f"{path} is truncated, damaged or not an image in a supported format")
    check_size(spec.height, spec.width, str(path))
    if spec.get("tiff:ColorSpace") == "CMYK":
        with _decoding(path), Image.open(path) as image:
            return _from_pil(image, str(path))
    if not buffer.read(force=True):
        buffer.geterror()  # Or it would be printed.
        raise InputError(f"{path} is truncated or damaged")
    if buffer.orientation != 1:
        buffer = oiio.ImageBufAlgo.reorient(buffer)
    kept = {oiio.UINT8: "uint8", oiio.UINT16: "uint16"}.get(spec.format.basetype, "float")
    pixels = buffer.get_pixels(oiio.TypeDesc(kept))
    has_alpha = spec.alpha_channel >= 0 or spec.nchannels == 2
    embedded = spec.get("ICCProfile")
    colour = pixels[..., : 3 if spec.nchannels >= 3 else 1]
    alpha = pixels[..., spec.alpha_channel] if has_alpha else None
    return Stored(colour, alpha, profile if embedded is None else bytes(embedded))


def _from_heif(path: Path) -> Stored:
    """libheif turns the picture upright, and widens 10 or 12 bits to 16."""
    file = pillow_heif.open_heif(path, convert_hdr_to_8bit=False)
    check_size(file.size[1], file.size[0], str(path))
    return _from_array(np.asarray(file), str(path))._replace(profile=_named_profile(file.info))


def _named_profile(info: dict) -> bytes | None:
    """The embedded profile; or one made from HEIC's colour codes or PNG's gamma, if not sRGB's."""
    if info.get("icc_profile"):
        return info["icc_profile"]
    if codes := info.get("nclx_profile"):
        primaries, levels = codes["color_primaries"], np.linspace(0, 1, 4096)
        curve = decode_transfer(levels, codes["transfer_characteristics"])
        if primaries > 2 or (curve != decode_transfer(levels, SRGB_TRANSFER)).any():
            return icc_profile(primaries, transferfunction=np.float32(curve / curve[-1]))
    # Programs write a gamma of 1 / 2.2 to mean sRGB.
    gamma = info.get("gamma")
    if gamma and "srgb" not in info and abs(gamma - 1 / 2.2) > 0.01:
        return icc_profile(SRGB_PRIMARIES, gamma=1 / gamma)
    return None


def _from_pil(image: Image.Image, name: str) -> Stored:
    profile = _named_profile(image.info)
    check_size(image.height, image.width, name)
    with _decoding(name):
        image = ImageOps.exif_transpose(image)
    if image.mode == "CMYK" and profile and profile[16:20] == b"CMYK":
        return Stored(np.asarray(image), None, profile)
    if image.mode.startswith("I"):
        pixels = np.asarray(image).clip(0, 65535).astype(np.uint16)
    elif image.mode == "F":
        pixels = np.asarray(image)
    else:
        mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
        mode += "A" * image.has_transparency_data
        pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return _from_array(pixels, name)._replace(profile=profile)


def _from_array(pixels: np.ndarray, name: str) -> Stored:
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
        return Stored(pixels[..., :-1], pixels[..., -1])
    return Stored(pixels)
