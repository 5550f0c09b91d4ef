"""Reads the MIT Intrinsic Images (Grosse, Johnson, Adelson and Freeman, 2009)."""

import os
from pathlib import Path

import numpy as np

from nli_jax.errors import InputError
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.reading import read_mask, read_picture

SPLITS = {
    "train": (
        "apple",
        "box",
        "cup1",
        "dinosaur",
        "frog1",
        "panther",
        "paper1",
        "phone",
        "squirrel",
        "teabag2",
    ),
    "test": (
        "cup2",
        "deer",
        "frog2",
        "paper2",
        "pear",
        "potato",
        "raccoon",
        "sun",
        "teabag1",
        "turtle",
    ),
}
"""Barron and Malik's split."""

LIGHTS = ("diffuse", *(f"light{index:02}" for index in range(1, 11)))
"""The photographs of an object that have no highlights."""

INSTRUCTIONS = (
    "Download the MIT Intrinsic Images from https://www.cs.toronto.edu/~rgrosse/intrinsic/ and "
    "unpack them there; the object folders may be at any depth."
)


def find_objects(root: Path, split: str) -> list[Path]:
    """The folders of all of a split's objects."""
    found: dict[str, Path] = {}
    for parent, folders, files in os.walk(root, followlinks=True):
        folders.sort()
        if "reflectance.png" in files:
            found.setdefault(Path(parent).name, Path(parent))
    if missing := [name for name in SPLITS[split] if name not in found]:
        raise InputError(f"{root} lacks MIT's {split} objects {', '.join(missing)}. {INSTRUCTIONS}")
    return [found[name] for name in SPLITS[split]]


def read_image(folder: Path, name: str) -> np.ndarray:
    """[H, W, 3] in 0..1. The files are linear, though nothing in them says so."""
    return read_picture(folder / f"{name}.png", linear=True).rgb


def read_truth(folder: Path) -> Layers:
    """Albedo and shading, each at a scale of its own; and the specular of `original.png`."""
    albedo, shading, specular = (
        read_image(folder, n) for n in ("reflectance", "shading", "specular")
    )
    return Layers(
        albedo, shading, specular, (read_mask(folder / "mask.png") > 0.5).astype(np.float32)
    )


def derived_shading(image: np.ndarray, truth: Layers) -> np.ndarray:
    """GenMIT's label: the image's grey over the albedo's, [H, W, 3] in 0..1.

    A high percentile sets the scale, because the maximum is an outlier on the darkest paint.
    """
    grey = truth.albedo.mean(axis=-1)
    known = (truth.mask > 0) & (grey > 0)
    shading = np.divide(image.mean(axis=-1), grey, out=np.zeros_like(grey), where=known)
    shading = np.minimum(shading * (0.8 / np.percentile(shading[known], 99)), 1)
    return shading[..., None].repeat(3, axis=-1)
