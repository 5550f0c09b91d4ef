"""Labelled contact sheets, for people to look at."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from nli_jax.files import atomic
from nli_jax.imaging.colour import linear_to_srgb
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.resampling import resize, resize_object

SHEET_FILE = "sheet.png"
_PAPER, _INK = (34, 34, 38), (235, 235, 235)
_GAP, _LABEL_HEIGHT, _LEAST_WIDTH = 6, 26, 128


def write_sheet(folder: Path, image: np.ndarray, layers: Layers) -> None:
    with atomic(folder / SHEET_FILE) as partial:
        contact_sheet(image, layers).save(partial, compress_level=1)


def contact_sheet(image: np.ndarray, layers: Layers) -> Image.Image:
    return labelled_grid([layer_panels(image, layers)])


def layer_panels(image: np.ndarray, layers: Layers) -> dict[str, Image.Image]:
    """The input, its three layers, and the input without its highlights."""
    zoom = np.clip(max(layers.mask.shape), 256, 512) / max(layers.mask.shape)
    shape = tuple(max(1, round(extent * zoom)) for extent in layers.mask.shape)
    # Nine pixels for each of a panel's are plenty.
    step = max(1, min(round(1 / zoom) // 3, *layers.mask.shape))
    *colours, cover = (x[::step, ::step] for x in (image, *layers))
    image, albedo, shading, specular = (resize_object(x, cover, shape) for x in colours)
    mask = resize(cover, shape)
    gain = 1 / max(1, white(image, mask))
    panels = {
        "input": image * gain,
        "albedo": albedo,
        "shading": shading / white(shading, mask),
        "specular": specular * gain,
        "no highlights": (image - specular) * gain,
    }
    return {label: panel(x, mask) for label, x in panels.items()}


def comparison_sheet(rows: Sequence[tuple[np.ndarray, Layers, Layers]]) -> Image.Image:
    """A row for each image, prediction and truth."""

    def panels(image: np.ndarray, found: Layers, truth: Layers) -> dict[str, Image.Image]:
        gain = 1 / white(image, truth.mask)
        row = {"input": panel(image * gain, found.mask)}
        for name in ("albedo", "shading", "specular"):
            for label, layers in ((name, found), (f"true {name}", truth)):
                x = getattr(layers, name)
                row[label] = panel(
                    x * gain if name == "specular" else x / white(x, truth.mask), truth.mask
                )
        return row

    return labelled_grid([panels(*row) for row in rows])


def labelled_grid(rows: Sequence[Mapping[str, Image.Image]]) -> Image.Image:
    """Panels of one size, in columns under the first row's labels."""
    width, height = next(iter(rows[0].values())).size
    column = max(width, _LEAST_WIDTH) + _GAP
    sheet = Image.new(
        "RGB", (_GAP + column * len(rows[0]), _LABEL_HEIGHT + (height + _GAP) * len(rows)), _PAPER
    )
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for index, label in enumerate(rows[0]):
        centre = (_GAP + column) // 2 + column * index
        pen.text((centre, _LABEL_HEIGHT // 2), label, _INK, font, "mm")
        for number, row in enumerate(rows):
            tile = row[label].convert("RGBA")
            sheet.paste(tile, (centre - width // 2, _LABEL_HEIGHT + (height + _GAP) * number), tile)
    return sheet


def white(layer: np.ndarray, mask: np.ndarray) -> float:
    """The value to show as white: a little above nearly all of the object's."""
    inside = layer[mask >= 0.999 * mask.max()].max(axis=-1)
    return max(float(np.percentile(inside, 99)) * 1.05, 1e-12)


def panel(linear: np.ndarray, mask: np.ndarray) -> Image.Image:
    """For a screen: 8-bit sRGB, with the mask as alpha."""
    rgba = np.dstack([linear_to_srgb(np.clip(linear, 0, 1)), np.clip(mask, 0, 1)])
    return Image.fromarray(np.rint(rgba * 255).astype(np.uint8))
