"""Writes image files: layers with nothing clipped, and edited pictures as they were stored."""

import contextlib
import json
from collections.abc import Callable, Mapping
from concurrent import futures
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio
import pillow_heif
from PIL import Image

from nli_jax.errors import InputError
from nli_jax.files import atomic, unicode_name, write_json
from nli_jax.imaging.bands import bands
from nli_jax.imaging.colour import linear_to_srgb
from nli_jax.imaging.layers import LAYER_NAMES, Layers
from nli_jax.imaging.reading import to_picture
from nli_jax.imaging.stored import Stored, unit_range
from nli_jax.text import decode_text

SCALES_FILE = "scales.json"
SCALES_VERSION = 1
PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".exr", ".jpg", ".jpeg", ".webp", ".heic")
_LINEAR, _SRGB = "lin_rec709_scene", "srgb_rec709_scene"


def write_image(path: Path, image: np.ndarray, alpha: np.ndarray | None = None) -> float:
    """Writes [H, W, 3] linear RGB: as linear float32 to an EXR, and otherwise as 16-bit sRGB.

    A mask, [H, W], is written as it is. Alpha is never multiplied in.

    Returns:
        The factor by which the image was divided so as to fit; 1 if it did fit.
    """
    floats = path.suffix == ".exr"
    scale = 1.0 if floats else max(1.0, float(image.max()))
    channels = 1 if image.ndim == 2 else 3 + (alpha is not None)
    spec = oiio.ImageSpec(image.shape[1], len(image), channels, "float" if floats else "uint16")
    if image.ndim == 3:
        spec.set_colorspace(_LINEAR if floats else _SRGB)

    def band(rows: slice) -> np.ndarray:
        values = image[rows] if floats or image.ndim == 2 else linear_to_srgb(image[rows] / scale)
        return np.dstack([values] if alpha is None else [values, alpha[rows]]).astype(
            "f4", copy=False
        )

    _write(path, spec, band)
    return scale


def write_images(
    folder: Path, images: Mapping[str, np.ndarray], alpha: np.ndarray | None = None
) -> None:
    """Writes images by file name, and records in SCALES_FILE what each was divided by."""
    with futures.ThreadPoolExecutor() as pool:
        factors = pool.map(lambda name: write_image(folder / name, images[name], alpha), images)
        record_scales(folder, dict(zip(images, factors, strict=True)))


def write_multilayer(path: Path, image: np.ndarray, layers: Layers) -> None:
    """One EXR: the image and its mask as R, G, B and A, and each layer as <layer>.R and so on."""
    spec = oiio.ImageSpec(image.shape[1], len(image), 13, "float")
    spec.channelnames = (*"RGBA", *(f"{layer}.{c}" for layer in LAYER_NAMES for c in "RGB"))
    spec.set_colorspace(_LINEAR)
    _write(path, spec, lambda rows: np.dstack([x[rows] for x in (image, layers.mask, *layers[:3])]))


def lossless_suffix(stored: Stored) -> str:
    """The format that holds these pixels as they are."""
    if stored.colour.dtype.kind == "f":
        return ".exr"
    return ".tif" if stored.colour.shape[-1] == 4 else ".png"


def check_picture_suffix(path: Path) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"{path} must end in one of {', '.join(PICTURE_SUFFIXES)}")


def to_pil(stored: Stored) -> Image.Image:
    """For what Pillow can hold: 8 bits, or grey of any depth."""
    pixels = stored.pixels()
    if stored.colour.shape[-1] == 4:
        image = Image.frombytes("CMYK", pixels.shape[1::-1], pixels.tobytes())
    elif pixels.shape[-1] == 1 or pixels.dtype == np.uint8:
        image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    else:
        return to_pil(stored.in_eight_bits())
    image.info = {"icc_profile": stored.profile} if stored.profile else {}
    return image


def write_stored(path: Path, stored: Stored) -> None:
    """Keeps the depth, profile and alpha; and refuses a format that would lose more than depth."""
    suffix, inks = path.suffix.lower(), stored.colour.shape[-1] == 4
    check_picture_suffix(path)
    if suffix == ".exr" and not (stored.linear and stored.colour.dtype.kind == "f"):
        stored, inks = Stored(*to_picture(stored, str(path)), linear=True), False
    floats, jpeg = stored.colour.dtype.kind == "f", suffix in (".jpg", ".jpeg")
    opaque = stored.alpha is None or unit_range(stored.alpha).min() == 1
    for lost, what in (
        (floats and suffix not in (".exr", ".tif", ".tiff"), "floats"),
        (inks and not jpeg and suffix not in (".tif", ".tiff"), "CMYK"),
        (jpeg and not opaque, "transparency"),
    ):
        if lost:
            raise InputError(
                f"{path} cannot hold {what}: end its name in {lossless_suffix(stored)}"
            )

    if inks or jpeg or suffix in (".webp", ".heic"):
        _write_with_pillow(path, stored._replace(alpha=None) if jpeg else stored)
        return
    pixels = stored.pixels()
    spec = oiio.ImageSpec(
        *pixels.shape[1::-1], pixels.shape[2], "float" if floats else pixels.dtype.name
    )
    if pixels.shape[2] == 2:
        spec.channelnames, spec.alpha_channel = ("Y", "A"), 1
    if stored.profile:
        kind = oiio.TypeDesc(f"uint8[{len(stored.profile)}]")
        spec.attribute("ICCProfile", kind, np.frombuffer(stored.profile, np.uint8))
    _write(path, spec, lambda rows: np.ascontiguousarray(pixels[rows]))


def record_scales(folder: Path, factors: Mapping[str, float]) -> None:
    scales = {}
    # Files in another format, from an earlier run, still need their factors.
    with contextlib.suppress(InputError):
        scales = read_scales(folder)
    write_json(folder / SCALES_FILE, {"version": SCALES_VERSION, "scales": {**scales, **factors}})


def read_scales(folder: Path) -> dict[str, float]:
    """The factors that are recorded in a folder, by file name."""
    path = folder / SCALES_FILE
    try:
        saved = json.loads(decode_text(path.read_bytes()))["scales"] if path.exists() else {}
        scales = {name: float(factor) for name, factor in saved.items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged") from error
    if not all(0 < factor < np.inf for factor in scales.values()):
        raise InputError(f"{path} is damaged: a factor is not a positive number")
    return scales


def _write(path: Path, spec: Any, band: Callable[[slice], np.ndarray]) -> None:
    spec["oiio:UnassociatedAlpha"] = 1
    spec["png:compressionLevel"] = 1
    spec["png:filter"] = 0x10  # Subtract the pixel to the left: quick, and nearly the smallest.
    if path.suffix.lower() != ".png":
        spec["compression"] = "zip:1"
    with atomic(path) as partial, unicode_name(partial) as name:
        file = oiio.ImageOutput.create(partial.suffix[1:].lower())
        written = file.open(name, spec)
        for rows in bands(spec.height, spec.width):
            written = written and file.write_scanlines(rows.start, rows.stop, 0, band(rows))
        if not (file.close() and written):
            raise OSError(f"{path} could not be written: {' '.join(file.geterror().split())}")


def _write_with_pillow(path: Path, stored: Stored) -> None:
    image = to_pil(stored.in_eight_bits())
    options: dict[str, Any] = dict(image.info)  # type: ignore[arg-type]
    suffix = path.suffix.lower()
    if suffix == ".webp":
        options |= {"lossless": True, "exact": True, "method": 1}
    elif not suffix.startswith(".tif"):
        options |= {"quality": 95, "subsampling": 0} if suffix != ".heic" else {"quality": 90}
    with atomic(path) as partial:
        try:
            (pillow_heif.from_pillow(image) if suffix == ".heic" else image).save(
                partial, **options
            )
        except ValueError as error:  # Each format has a largest size.
            raise InputError(f"{path} could not be written: {error}") from error
