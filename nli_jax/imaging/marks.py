"""Pictures of lightness, and of judgements of it."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from nli_jax.imaging.sheet import panel, white

RIGHT, WRONG, PLAIN = (40, 200, 90), (255, 50, 50), (255, 210, 0)


def grey_panel(reflectance: np.ndarray) -> Image.Image:
    """[H, W], linear, at any scale."""
    rgb, whole = reflectance[..., None].repeat(3, axis=-1), np.ones(reflectance.shape)
    return panel(rgb / white(rgb, whole), whole)


def mark_pairs(
    picture: Image.Image,
    points: np.ndarray,
    order: np.ndarray,
    colours: Sequence[tuple[int, int, int]],
    names: Sequence[str] = (),
) -> Image.Image:
    """A line for each pair, [N, 2, 2] in fractions, with an arrow to the lighter point."""
    large = picture.convert("RGB").resize((2 * picture.width, 2 * picture.height))
    pen, unit = ImageDraw.Draw(large), max(3, max(large.size) / (100 if names else 200))
    for (start, end), sign, colour in zip(points * large.size, order, colours, strict=True):
        pen.line([*start, *end], colour, round(unit / 1.5))
        if sign and (length := np.hypot(*(end - start))):
            tip, way = end if sign < 0 else start, (start - end) * sign / length * 3 * unit
            side = np.array([-way[1], way[0]]) / 2
            pen.polygon([tuple(tip), tuple(tip - way + side), tuple(tip - way - side)], colour)
        for name, point in zip(names, (start, end), strict=False):
            font, above = ImageFont.load_default(5 * unit), point[1] > 9 * unit
            place = (
                np.clip(point[0], 3 * unit, large.width - 3 * unit),
                point[1] + (-5 if above else 5) * unit,
            )
            pen.text(
                place, name, colour, font, "mm", stroke_width=round(unit / 2), stroke_fill="black"
            )
    return large.reduce(2)
