"""Decomposes image files into folders of layers."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from nli_jax.errors import InputError
from nli_jax.files import atomic, refuse_to_overwrite
from nli_jax.imaging.layers import LAYER_NAMES
from nli_jax.imaging.sheet import contact_sheet
from nli_jax.imaging.writing import SCALES_FILE, write_images
from nli_jax.inference.decompose import read_input
from nli_jax.inference.model import load_model
from nli_jax.text import fold

IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".png",
    ".tif",
    ".tiff",
    ".webp",
    ".bmp",
    ".exr",
    ".hdr",
    ".heic",
)
SHEET_FILE = "sheet.png"


def decompose_files(
    inputs: Sequence[Path],
    output: Path,
    mask: Path | None,
    model: str,
    file_format: str,
    linear: bool | None,
) -> Iterator[InputError]:
    """Writes each image's layers and sheet, and yields an error for each that it cannot read."""
    trained = load_model(model)
    images = _list_images(inputs, mask)
    folders = [output / name for name in _folder_names(images)]
    names = [f"{layer}.{file_format}" for layer in LAYER_NAMES]
    refuse_to_overwrite(
        [*images, *filter(None, [mask])],
        (folder / name for folder in folders for name in (*names, SHEET_FILE, SCALES_FILE)),
    )
    jobs = list(zip(images, folders, strict=True))
    for path, folder in tqdm(jobs, unit="image", disable=None if len(jobs) > 1 else True):
        try:
            image, cover = read_input(path, mask, linear)
        except InputError as error:
            yield error
            continue
        layers = trained.decompose(image, cover)
        write_images(folder, dict(zip(names, layers, strict=False)), layers.mask)
        with atomic(folder / SHEET_FILE) as partial:
            contact_sheet(image, layers).save(partial, compress_level=1)
        tqdm.write(str(folder))


def _list_images(inputs: Sequence[Path], mask: Path | None) -> list[Path]:
    """Files as they are given, and the images directly inside folders; each once."""
    images = []
    for path in inputs:
        if not path.is_dir():
            images.append(path)
            continue
        found = [
            file
            for file in sorted(path.iterdir())
            if file.suffix.lower() in IMAGE_SUFFIXES
            and not file.name.startswith(".")
            and file.is_file()
        ]
        if not found:
            raise InputError(f"{path} holds no images")
        images += [file for file in found if not mask or file.resolve() != mask.resolve()]
    return list({path.absolute(): path for path in images}.values())


def _folder_names(images: Sequence[Path]) -> list[str]:
    """Each image's stem; with its extension, and then a number, where that is not enough."""
    # Folded, since on macOS and Windows one folder would serve such namesakes.
    stems = collections.Counter(fold(path.stem) for path in images)
    taken = {"", ".", "..", *stems}
    names = []
    for path in images:
        name = path.stem
        if stems[fold(name)] > 1 or not name.strip("."):
            base = f"{path.stem}_{path.suffix[1:]}"
            options = itertools.chain([base], (f"{base}_{n}" for n in itertools.count(2)))
            name = next(option for option in options if fold(option) not in taken)
            taken.add(fold(name))
        names.append(name)
    return names
