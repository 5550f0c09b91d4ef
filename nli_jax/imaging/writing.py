"""Writes linear images to files, and clips nothing."""

import contextlib
import json
from collections.abc import Mapping
from concurrent import futures
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from nli_jax.errors import InputError
from nli_jax.files import atomic, write_json
from nli_jax.imaging.colour import linear_to_srgb
from nli_jax.text import decode_text

SCALES_FILE = "scales.json"
SCALES_VERSION = 1
_BAND_ROWS = 64


def write_image(path: Path, image: np.ndarray, alpha: np.ndarray | None = None) -> float:
    """Writes [H, W, 3] linear RGB: as linear float32 to an EXR, and otherwise as 16-bit sRGB.

    A mask, [H, W], is written as it is. Alpha is never multiplied in.

    Returns:
        The factor by which the image was divided so as to fit; 1 if it did fit.
    """
    floats = path.suffix == ".exr"
    scale = 1.0 if floats else max(1.0, float(image.max()))
    height, width = image.shape[:2]
    channels = 1 if image.ndim == 2 else 3 + (alpha is not None)
    spec = oiio.ImageSpec(width, height, channels, "float" if floats else "uint16")
    spec["oiio:UnassociatedAlpha"] = 1
    spec["png:compressionLevel"] = 1
    spec["png:filter"] = (
        0x10  # Subtract the pixel to the left: quick, and nearly as small as the best.
    )
    if image.ndim == 3:
        spec.set_colorspace("lin_rec709_scene" if floats else "srgb_rec709_scene")
    with atomic(path) as partial:
        file = oiio.ImageOutput.create(str(partial))
        written = file.open(str(partial), spec)
        for top in range(0, height, _BAND_ROWS):
            rows = slice(top, top + _BAND_ROWS)
            band = image[rows] if floats or image.ndim == 2 else linear_to_srgb(image[rows] / scale)
            band = np.dstack([band] if alpha is None else [band, alpha[rows]]).astype(
                np.float32, copy=False
            )
            written = written and file.write_scanlines(top, top + len(band), 0, band)
        if not (file.close() and written):
            raise OSError(f"{path} could not be written: {' '.join(file.geterror().split())}")
    return scale


def write_images(
    folder: Path, images: Mapping[str, np.ndarray], alpha: np.ndarray | None = None
) -> None:
    """Writes images by file name, and records in SCALES_FILE what each was divided by."""
    scales = {}
    # Files in another format, from an earlier run, still need their factors.
    with contextlib.suppress(InputError):
        scales = read_scales(folder)
    with futures.ThreadPoolExecutor() as pool:
        factors = pool.map(lambda name: write_image(folder / name, images[name], alpha), images)
        scales.update(zip(images, factors, strict=True))
    write_json(folder / SCALES_FILE, {"version": SCALES_VERSION, "scales": scales})


def read_scales(folder: Path) -> dict[str, float]:
    """The factors that `write_images` recorded, by file name; none if it did not write here."""
    path = folder / SCALES_FILE
    try:
        saved = json.loads(decode_text(path.read_bytes()))["scales"] if path.exists() else {}
        return {name: float(factor) for name, factor in saved.items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged") from error
