"""Cuts records of layers, rendered or photographed, into examples of one shape."""

import functools
from collections.abc import Sequence
from typing import Any

import loky
import numpy as np

from nli_jax.data.augmentation import Example
from nli_jax.data.builder import Builder
from nli_jax.errors import InputError
from nli_jax.imaging.resampling import resize
from nli_jax.rendering.noise import log_uniform
from nli_jax.rendering.paints import spare_paint
from nli_jax.rendering.tracer import Render


class Cropper:
    """Turns any builder's record into an `Example` of one shape.

    Attributes:
        size: the crop's height and width.
        lights: every example has this many; those that its record lacks are black.
        paints: how many spare albedos there are to choose from. With none, nothing is mirrored.
        extent: the size at which the model will look at photographs. If it is 0, they are one to
            two crops long.
    """

    def __init__(
        self, builders: Sequence[Builder], size: int, paints: int, extent: int = 0
    ) -> None:
        for builder in builders:
            if "shading" not in builder.info.features:
                raise InputError(f"{builder.name} has judgements, not layers: use the ranking loss")
        shapes = [b.info.features["shading"].shape for b in builders]
        rendered = [shape for shape in shapes if len(shape) == 4]
        if any(shape[1] < size for shape in rendered):
            raise InputError(
                f"data.crop is {size}, but the images are {min(s[1] for s in rendered)} wide"
            )
        self.size, self.paints, self.extent = size, paints, extent
        self.lights = max((shape[0] for shape in rendered), default=1)
        self._builders = builders
        self._widest = min((shape[1] for shape in rendered), default=size)
        self._new_sheet = functools.partial(spare_paint, size * 3 // 2)
        self._sheets: dict[tuple[int, bool], np.ndarray] = {}

    def widened(self) -> "Cropper":
        """With crops a quarter wider, if the renders allow it, which can then be cropped again."""
        size = min(self.size * 5 // 4, self._widest)
        return Cropper(self._builders, size, self.paints, self.extent)

    def draw_paints(self) -> None:
        """All of those for training, now and on every core, and not each at its first use."""
        keys = [(number, False) for number in range(self.paints)]
        with loky.ProcessPoolExecutor() as pool:
            sheets = pool.map(self._new_sheet, keys, chunksize=16)
            self._sheets.update(zip(keys, sheets, strict=True))

    def __call__(
        self, record: dict[str, Any], rng: np.random.Generator, held_out: bool = False
    ) -> Example:
        real = "image" in record
        render = (
            self._from_photograph(record, rng)
            if real
            else Render(*(record[k] for k in Render._fields))
        )
        window = self._window(rng, render.mask > 0)

        def crop(x: np.ndarray) -> np.ndarray:
            if x.ndim < 4:
                return x[window]
            lit = np.zeros((self.lights, self.size, self.size, 3), np.float16)
            lit[: len(x)] = x[:, *window]
            return lit

        paint = np.zeros((self.size, self.size, 3), np.float16)
        if self.paints:
            key = int(rng.integers(self.paints)), held_out
            if key not in self._sheets:
                self._sheets[key] = self._new_sheet(key)
            sheet = self._sheets[key]
            part = self._window(rng, np.ones(sheet.shape[:2], bool))
            paint = np.rot90(sheet[part], int(rng.integers(4)))
        return Example(Render(*map(crop, render)), paint, rng.integers(2**32, dtype=np.uint32))

    def _window(self, rng: np.random.Generator, wanted: np.ndarray) -> tuple[slice, slice]:
        """Inside the box round what is wanted; or round that box, if it is the smaller."""

        def start(across: int) -> int:
            occupied = wanted.max(axis=across)
            ends = occupied.argmax(), len(occupied) - occupied[::-1].argmax() - self.size
            first, last = np.sort(ends).clip(0, len(occupied) - self.size)
            return int(rng.integers(first, last + 1))

        top, left = start(1), start(0)
        columns = slice(left, left + self.size)
        if self.paints and rng.random() < 0.5:
            columns = slice(left + self.size - 1, left - 1 if left else None, -1)
        return slice(top, top + self.size), columns

    def _from_photograph(self, record: dict[str, Any], rng: np.random.Generator) -> Render:
        longer = max(record["mask"].shape)
        seen = min(self.extent, longer)  # A model never enlarges a photograph.
        sides = (0.5 * seen, 1.1 * seen) if seen else (self.size, 2 * self.size)
        zoom = log_uniform(rng, *sides) / longer
        shape = tuple(max(1, round(extent * zoom)) for extent in record["mask"].shape)
        padding = [(0, max(0, self.size - extent)) for extent in shape]
        image, albedo, shading, mask = (
            np.pad(
                resize(record[name] / np.float32(65535), shape),
                padding + [(0, 0)] * (name != "mask"),
            )
            for name in ("image", "albedo", "shading", "mask")
        )
        # At the outline the resized layers are mixed with the black outside.
        mask = (mask > 0.99).astype(np.float32)
        product = albedo * shading * mask[..., None]
        shading *= (product * image).sum() / max((product**2).sum(), 1e-12)
        layers = albedo, shading[None], 0 * shading[None], mask, 0 * mask, image
        return Render(*(x.astype(np.float16) for x in layers))
