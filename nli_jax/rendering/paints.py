"""Procedural albedo: a ground colour under coats of patches, print, strokes and grain."""

import colorsys
import string
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from nli_jax.imaging.colour import srgb_to_linear
from nli_jax.rendering.noise import cells, fractal, log_uniform, waves

Generator = np.random.Generator


def random_colour(rng: Generator) -> np.ndarray:
    """A linear RGB reflectance. Whites, blacks and warm tones are common, as on real things."""
    kind = rng.random()
    hue = rng.normal(0.08, 0.07) % 1 if rng.random() < 0.45 else rng.random()
    if kind < 0.2:
        saturation, value = rng.uniform(0, 0.12), rng.uniform(0.8, 0.97)
    elif kind < 0.3:
        saturation, value = rng.uniform(0, 0.3), rng.uniform(0.12, 0.3)
    elif kind < 0.36:
        saturation, value = rng.uniform(0, 0.1), rng.uniform(0.3, 0.8)
    else:
        saturation, value = rng.uniform(0.15, 0.92), rng.uniform(0.3, 0.95)
    return srgb_to_linear(np.array(colorsys.hsv_to_rgb(hue, saturation, value), np.float32))


def random_paint(rng: Generator, size: int = 256) -> np.ndarray:
    """[size, size, 3] float32, linear, in 0..1."""
    grid = np.moveaxis(np.mgrid[:size, :size], 0, -1).astype(np.float32) / size
    ground = random_colour(rng)
    paint = np.tile(ground, (size, size, 1))
    for _ in range(rng.choice(6, p=[0.08, 0.24, 0.28, 0.2, 0.12, 0.08])):
        cover = _COATS[rng.integers(len(_COATS))](rng, grid)[..., None]
        tonal = rng.random() < 0.25
        colour = (
            ground ** log_uniform(rng, 0.5, 2) * rng.uniform(0.4, 1)
            if tonal
            else random_colour(rng)
        )
        paint += (colour - paint) * cover * min(1.0, rng.uniform(0.5, 2))
    if rng.random() < 0.35:
        stretched = grid * (1, log_uniform(rng, 0.1, 1)) @ _turn(rng)
        grain = fractal(rng, stretched, log_uniform(rng, 4, 40))[..., None]
        paint **= np.exp(grain * log_uniform(rng, 0.02, 0.2))
    return np.clip(paint, 0.004, 0.95).astype(np.float32)


def _turn(rng: Generator) -> np.ndarray:
    angle = rng.uniform(0, np.pi) if rng.random() < 0.6 else rng.integers(2) * np.pi / 2
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]], np.float32)


def _above(field: np.ndarray, level: float, blur: float = 1.0) -> np.ndarray:
    """Where a field passes a level, with an edge `blur` pixels wide."""
    slope = np.hypot(*np.gradient(field)) + 1e-6
    return np.clip(0.5 + (field - level) / (slope * blur), 0, 1)


def _patches(rng: Generator, grid: np.ndarray) -> np.ndarray:
    field = fractal(rng, grid, log_uniform(rng, 0.7, 8), int(rng.integers(1, 5)))
    return _above(field, rng.uniform(0, 1.2), log_uniform(rng, 1, 2.5))


def _airbrush(rng: Generator, grid: np.ndarray) -> np.ndarray:
    field = fractal(rng, grid, log_uniform(rng, 0.6, 5), int(rng.integers(1, 5)))
    return 0.5 + 0.5 * np.tanh((field - rng.uniform(0, 1.2)) * log_uniform(rng, 0.8, 5))


def _stripes(rng: Generator, grid: np.ndarray) -> np.ndarray:
    warp = waves(rng, grid, 2)[..., None] * log_uniform(rng, 0.001, 0.04)
    phase = (grid @ _turn(rng) + warp) * log_uniform(rng, 8, 120) + rng.uniform(0, 7)
    bands = np.sin(phase)
    level = rng.uniform(0, 0.95)
    across, down = _above(bands[..., 0], level), _above(bands[..., 1], level)
    return (across, across, np.abs(across - down), across * down)[rng.integers(4)]


def _tiles(rng: Generator, grid: np.ndarray) -> np.ndarray:
    count = int(log_uniform(rng, 6, 300))
    distance, cell = cells(rng, grid, count)
    gap = (distance[..., 1] - distance[..., 0]) * len(grid)
    if rng.random() < 0.3:
        return np.clip(rng.uniform(1, 4) - gap / 2, 0, 1)
    return (rng.random(count) < 0.35)[cell] * np.clip(gap / 2, 0, 1)


def _specks(rng: Generator, grid: np.ndarray) -> np.ndarray:
    field = waves(rng, grid, log_uniform(rng, 8, 35)) + 0.5 * waves(rng, grid, 1.5)
    return _above(field, rng.uniform(1, 2.4))


def _drawn(
    draw: Callable[[Generator, ImageDraw.ImageDraw, int], None],
) -> Callable[[Generator, np.ndarray], np.ndarray]:
    """A coat from a drawing, made at twice the size so that its edges are smooth."""

    def coat(rng: Generator, grid: np.ndarray) -> np.ndarray:
        canvas = Image.new("L", (2 * len(grid),) * 2)
        draw(rng, ImageDraw.Draw(canvas), canvas.width)
        angle = rng.uniform(0, 360) if rng.random() < 0.6 else 0
        turned = canvas.rotate(angle, Image.Resampling.BILINEAR).reduce(2)
        return np.asarray(turned, np.float32) / 255

    return coat


@_drawn
def _strokes(rng: Generator, pen: ImageDraw.ImageDraw, size: int) -> None:
    width = max(1, round(size * log_uniform(rng, 0.005, 0.05)))
    for _ in range(int(log_uniform(rng, 2, 30))):
        steps = int(rng.integers(4, 40))
        heading = rng.uniform(0, 7) + np.cumsum(rng.normal(rng.normal(0, 0.15), 0.2, steps))
        path = np.cumsum(np.stack([np.cos(heading), np.sin(heading)], 1), 0) * size / 60
        pen.line((path + rng.uniform(0, size, 2)).ravel().tolist(), 255, width, "curve")


@_drawn
def _lettering(rng: Generator, pen: ImageDraw.ImageDraw, size: int) -> None:
    alphabet = list(string.ascii_letters + string.digits + " " * 8)
    for _ in range(rng.integers(1, 5)):
        height = max(4.0, size * log_uniform(rng, 0.03, 0.25))
        rows, columns = (
            int(rng.integers(1, int(2 + share * size / height))) for share in (0.3, 1.2)
        )
        text = "\n".join("".join(rng.choice(alphabet, columns + 1)) for _ in range(rows))
        x, y = rng.uniform(0.15, 0.85, 2) * size
        bold = int(height * rng.uniform(0, 0.05))
        pen.multiline_text(
            (x, y), text, 255, ImageFont.load_default(height), "mm", stroke_width=bold
        )


@_drawn
def _figures(rng: Generator, pen: ImageDraw.ImageDraw, size: int) -> None:
    typical = log_uniform(rng, 0.012, 0.25)
    for _ in range(int(rng.uniform(1, 2 + 0.6 / typical))):
        centre, reach = rng.uniform(0, size, 2), size * typical * np.exp(rng.normal(0, 0.4, 2))
        box = [*(centre - reach), *(centre + reach)]
        fill, line = (255 if rng.random() < 0.75 else None), int(rng.integers(2, 8))
        kind = rng.integers(3)
        if kind == 2:
            outline = centre + reach * rng.normal(size=(rng.integers(3, 7), 2))
            pen.polygon(outline.ravel().tolist(), 255)
        else:
            (pen.ellipse, pen.rectangle)[kind](box, fill, 255, line)


_COATS = (
    *(_patches, _airbrush, _strokes, _lettering, _figures) * 2,
    _stripes,
    _tiles,
    _specks,
)


def spare_paint(size: int, seed: tuple[int, ...]) -> np.ndarray:
    """One to keep among thousands, so in half precision."""
    return random_paint(np.random.default_rng(seed), size).astype(np.float16)
