"""Scores a run on held-out renders, beside the do-nothing baseline."""

from typing import Any

import flax.linen as nn
import jax
import numpy as np
from clu import metrics

from nli_jax.data.augmentation import Compose, Example, compose_batch
from nli_jax.evaluation.scores import (
    COLUMNS,
    NOTHING,
    Scores,
    do_nothing,
    nest,
    score,
    with_unit_shading,
)
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.sheet import comparison_sheet
from nli_jax.training.step import AXIS, Devices

_METHODS = ("model", NOTHING)
_PICTURED = 6


class Validator:
    def __init__(
        self, network: nn.Module, compose: Compose, devices: Devices, batches: Any, batch_size: int
    ) -> None:
        self._devices, self._batches, self._batch_size = devices, batches, batch_size

        def step(variables: Any, running: Any, batch: Example) -> Any:
            sample = compose_batch(compose, batch)
            layers: Any = network.apply(variables, sample.image, sample.mask)
            truth = with_unit_shading(sample.truth)
            errors = {
                (method, column): values
                for method, found in zip(_METHODS, (layers, do_nothing(sample.image)), strict=True)
                for column, values in score(found, truth).items()
            }
            # The padding of a short batch has an empty mask, and is not counted.
            counted = batch.render.mask.any(axis=(1, 2))
            for key, values in errors.items():
                average = metrics.Average.from_model_output(values, mask=counted)
                running[key] = running[key].merge(jax.lax.psum(average, AXIS))
            pictures = jax.lax.all_gather((sample.image, layers, sample.truth), AXIS, tiled=True)
            return running, jax.tree.map(lambda x: x[:_PICTURED], pictures)

        self._step = devices.spread(step)

    def __call__(self, variables: Any) -> tuple[dict[str, Scores], np.ndarray]:
        """Each method's mean errors, and an sRGB sheet of the first few predictions."""
        empty = {(m, c): metrics.Average.empty() for m in _METHODS for c in COLUMNS}
        running, first = self._devices.replicate(empty), None
        for batch in self._batches:
            batch = jax.tree.map(self._padded, batch)
            running, pictures = jax.block_until_ready(
                self._step(variables, running, self._devices.share(batch))
            )
            first = first or jax.device_get(pictures)
        assert first is not None
        images, found, truth = first
        rows = [
            (image, Layers(*(x[i] for x in found)), Layers(*(x[i] for x in truth)))
            for i, image in enumerate(images)
        ]
        scores = {m: nest({c: running[m, c].compute() for c in COLUMNS}) for m in _METHODS}
        return scores, np.asarray(comparison_sheet(rows))

    def _padded(self, x: np.ndarray) -> np.ndarray:
        return np.pad(x, [(0, self._batch_size - len(x))] + [(0, 0)] * (x.ndim - 1))
