"""Learning lightness, or a decomposition's albedo, from judgements of pairs of points."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import safetensors.numpy
from ml_collections import ConfigDict
from PIL import Image

from nli_jax.data.builder import Builder
from nli_jax.data.judged import JudgedExample, PairCropper
from nli_jax.data.pipeline import Share, training_batches
from nli_jax.errors import InputError, needs_extra
from nli_jax.evaluation.lightness import ERROR_RATE, INTENSITY, WHDR
from nli_jax.imaging.colour import srgb_to_linear
from nli_jax.imaging.exposure import exposure_gain
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.marks import grey_panel
from nli_jax.imaging.sheet import labelled_grid
from nli_jax.judgements import disagreement
from nli_jax.losses import ranking_loss
from nli_jax.models.lightness import READOUT, log_image
from nli_jax.models.resnet import from_torch
from nli_jax.models.sparse_coding import learn_dictionaries
from nli_jax.training.state import initial_variables

IMAGENET_WEIGHTS = "timm/resnet18.a1_in1k"
_DICTIONARY_IMAGES = 128


class RankingTask:
    terms = ("ranking", "l2")
    headings = {WHDR: "WHDR", ERROR_RATE: "error rate"}  # noqa: RUF012

    def __init__(self, config: ConfigDict, builders: Sequence[Builder]) -> None:
        for builder in builders:
            if "order" not in builder.info.features:
                raise InputError(f"{builder.name} has no judgements, which the ranking loss needs")
        self._config, self._builders = config, builders
        self.prepare = PairCropper(config.data.crop)

    def initial_variables(self, network: nn.Module, seed: int) -> dict[str, Any]:
        variables = initial_variables(network, seed)
        if self._config.model.name == "lightness_imagenet":
            variables["params"]["features"] = imagenet_params()
        elif self._config.model.name == "lightness_hsc":
            weights = self._config.data.weights
            batches = training_batches(self._builders, weights, self.prepare, Share(8), seed)
            images = [x.image for x in itertools.islice(batches, _DICTIONARY_IMAGES // 8)]
            logs = jax.jit(lambda x: log_image(_linear(x)))(np.concatenate(images))
            variables["dictionaries"]["features"] = learn_dictionaries(jax.random.key(seed), logs)
        return variables

    def objective(
        self, apply: Callable[..., Any], params: Any, batch: JudgedExample
    ) -> dict[str, jax.Array]:
        ratios = _log_ratios(_log_reflectance(apply, _linear(batch.image)), batch)
        w = [x for name, x in params.items() if name.startswith(READOUT)]
        return {
            "ranking": ranking_loss(ratios, batch.pairs.order, batch.pairs.weight),
            "l2": jnp.float32(self._config.l2 * optax.tree.norm(w, squared=True)),
        }

    def score(self, apply: Callable[..., Any], batch: JudgedExample) -> tuple[Any, jax.Array, Any]:
        images, (_, order, weight) = _linear(batch.image), batch.pairs
        maps = {"model": _log_reflectance(apply, images), INTENSITY: _log_grey(images)}
        errors = {
            method: {
                column: disagreement(_log_ratios(found, batch), order, counts)
                for column, counts in ((WHDR, weight), (ERROR_RATE, weight > 0))
            }
            for method, found in maps.items()
        }
        return errors, weight.any(axis=-1), (batch.image, maps["model"])

    def draw(self, pictures: Any) -> Image.Image:
        rows = [
            {"input": Image.fromarray(image), "lightness": grey_panel(np.exp(found))}
            for image, found in zip(*pictures, strict=True)
        ]
        return labelled_grid(rows)


def imagenet_params() -> dict[str, Any]:
    """From the Hugging Face hub, which keeps a copy for the next time."""
    with needs_extra("imagenet"):
        import huggingface_hub
    path = huggingface_hub.hf_hub_download(IMAGENET_WEIGHTS, "model.safetensors")
    return from_torch(safetensors.numpy.load_file(path))


def _linear(pixels: jax.Array) -> jax.Array:
    images = srgb_to_linear(pixels / 255)
    return images * exposure_gain(images, jnp.ones(images.shape[:-1]))


def _log_grey(rgb: jax.Array) -> jax.Array:
    return jnp.log(jnp.maximum(rgb.mean(axis=-1), 0) + 1e-4)


def _log_reflectance(apply: Callable[..., Any], images: jax.Array) -> jax.Array:
    found = apply(images, jnp.ones(images.shape[:-1]))
    return _log_grey(found.albedo) if isinstance(found, Layers) else found


def _log_ratios(maps: jax.Array, batch: JudgedExample) -> jax.Array:
    points = batch.pairs.points
    values = maps[np.arange(len(maps))[:, None, None], points[..., 0], points[..., 1]]
    return values[..., 0] - values[..., 1]
