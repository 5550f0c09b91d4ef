"""Scores a run on held-out examples. Each is counted once, however many hosts share them."""

import functools
from typing import Any

import flax.linen as nn
import jax
from clu import metrics
from PIL import Image

from nli_jax.evaluation.scores import Scores, nest
from nli_jax.training.devices import AXIS, Devices
from nli_jax.training.task import Task

_PICTURED = 6


class Validator:
    def __init__(self, network: nn.Module, task: Task, devices: Devices, batches: Any) -> None:
        self._devices, self._batches, self._draw = devices, batches, task.draw

        def step(variables: Any, _: None, batch: Any) -> Any:
            errors, counted, pictures = task.score(
                functools.partial(network.apply, variables), batch
            )
            sums = jax.tree.map(
                lambda x: metrics.Average.from_model_output(x, mask=counted), errors
            )
            pictures = jax.lax.all_gather(pictures, AXIS, tiled=True)
            return jax.lax.psum(sums, AXIS), jax.tree.map(lambda x: x[:_PICTURED], pictures)

        self._step = devices.spread(step)

    def __call__(self, variables: Any) -> tuple[dict[str, Scores], Image.Image]:
        """Each method's mean errors, the model's first; and a sheet of a few predictions."""
        total, first = None, None
        for batch in self._batches:
            sums, pictures = jax.device_get(self._step(variables, None, self._devices.share(batch)))
            total = sums if total is None else jax.tree.map(lambda a, b: a + b, total, sums)
            first = first or pictures
        assert total is not None
        scores = {
            method: nest({column: x.total / max(x.count, 1) for column, x in total[method].items()})
            for method in sorted(total, key=lambda method: method != "model")
        }
        return scores, self._draw(first)
