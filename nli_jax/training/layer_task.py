"""Learning albedo, shading and specular from the true layers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from ml_collections import ConfigDict
from PIL import Image

from nli_jax.data.augmentation import Example, as_photographed, as_rendered, compose_batch
from nli_jax.data.builder import Builder
from nli_jax.data.chances import Chances
from nli_jax.data.cropping import Cropper
from nli_jax.evaluation.scores import NOTHING, PLAIN, do_nothing, score, with_unit_shading
from nli_jax.evaluation.tables import PAPERS_COLUMNS
from nli_jax.imaging.layers import LAYER_NAMES, Layers
from nli_jax.imaging.sheet import comparison_sheet
from nli_jax.losses import LOSSES, relative_loss
from nli_jax.training.state import initial_variables


class LayerTask:
    terms = LAYER_NAMES
    headings = PAPERS_COLUMNS | {PLAIN: "specular MSE"}
    initial_variables = staticmethod(initial_variables)

    def __init__(self, config: ConfigDict, builders: Sequence[Builder]) -> None:
        data = config.data
        paints = data.paints * (data.compose == "photo")
        self.prepare = Cropper(builders, data.crop, paints, config.tuned_size)
        photographed = functools.partial(as_photographed, chances=Chances(**data.chances))
        self._compose = photographed if data.compose == "photo" else as_rendered
        self._loss = LOSSES[config.loss]
        if config.loss == "relative":
            self._loss = functools.partial(relative_loss, caution=config.caution)

    def objective(
        self, apply: Callable[..., Any], params: Any, batch: Example
    ) -> dict[str, jax.Array]:
        sample = compose_batch(self._compose, batch)
        return self._loss(apply(sample.image, sample.mask), sample.truth, sample.image)

    def score(self, apply: Callable[..., Any], batch: Example) -> tuple[Any, jax.Array, Any]:
        sample = compose_batch(self._compose, batch)
        layers, truth = apply(sample.image, sample.mask), with_unit_shading(sample.truth)
        errors = {"model": score(layers, truth), NOTHING: score(do_nothing(sample.image), truth)}
        return errors, batch.render.mask.any(axis=(1, 2)), (sample.image, layers, sample.truth)

    def draw(self, pictures: Any) -> Image.Image:
        images, found, truth = pictures
        rows = [
            (image, Layers(*(x[i] for x in found)), Layers(*(x[i] for x in truth)))
            for i, image in enumerate(images)
        ]
        return comparison_sheet(rows)
