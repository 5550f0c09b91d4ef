"""A trained network, ready for images of any size."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from nli_jax.errors import InputError
from nli_jax.files import refuse_to_overwrite
from nli_jax.imaging.exposure import exposure_gain
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.resampling import resize
from nli_jax.inference.checkpoint import find_checkpoint, read_checkpoint
from nli_jax.inference.detail import full_size_layers
from nli_jax.inference.framing import View, frame
from nli_jax.inference.weights import read_weights, write_weights
from nli_jax.models import SIZE_STEP, build_model

DEFAULT = "default"
DEFAULT_WEIGHTS = Path(__file__).parent.parent / "weights" / "default.safetensors"
MAX_SIZE = 2048


@functools.partial(jax.jit, static_argnums=0)
def _apply(network: nn.Module, variables: Any, image: jax.Array, mask: jax.Array) -> Layers:
    gain = exposure_gain(image, mask)
    image = image * gain
    # As in training, a background is clipped at white.
    image = jax.numpy.where(mask[..., None] > 0, image, image.clip(max=1))
    found: Any = network.apply(variables, image[None], mask[None])
    return Layers(found.albedo[0], found.shading[0] / gain, found.specular[0] / gain, mask)


class Model:
    """`settings` is a config's `model` section. Images are linear, [H, W, 3]; masks [H, W]."""

    def __init__(self, settings: Mapping[str, Any], variables: Mapping[str, Any]) -> None:
        self.settings = settings
        self.variables = jax.device_put(variables)
        self._network = build_model(settings)

    def decompose(self, image: np.ndarray, mask: np.ndarray) -> Layers:
        """Layers that give the image back, with all of its detail, and with albedo in 0..1."""
        view = frame(image, mask, self.settings["size"])
        return full_size_layers(image, mask, view, self._look(view))

    def predict(self, image: np.ndarray, mask: np.ndarray, crop: bool = True) -> Layers:
        """The network's own outputs, only resized. They need not add up to the image."""
        view = frame(image, mask, self.settings["size"], crop)
        albedo, shading, specular = np.zeros((3, *image.shape), np.float32)
        for layer, small in zip((albedo, shading, specular), self._look(view), strict=False):
            layer[view.box] = resize(view.spread(small), layer[view.box].shape[:2])
        return Layers(albedo, shading, specular, mask)

    def _look(self, view: View) -> Layers:
        """The network's answer for a view; padded to one shape, so that it compiles once."""
        height, width = view.mask.shape
        padding = [
            ((spare := self.settings["size"] - extent) // 2, (spare + 1) // 2)
            for extent in (height, width)
        ]
        found = _apply(
            self._network,
            self.variables,
            np.pad(view.image, [*padding, (0, 0)]),
            np.pad(view.mask, padding),
        )
        (top, _), (left, _) = padding
        return Layers(*(np.asarray(x)[top : top + height, left : left + width] for x in found))


def load_model(model: str | os.PathLike[str] = DEFAULT) -> Model:
    """Loads "default", a training run's workdir or a weights file. The last few are remembered."""
    path = DEFAULT_WEIGHTS if model == DEFAULT else Path(model)
    if not os.fspath(model) or not path.exists():
        raise InputError(
            f"unknown model {os.fspath(model)!r}: give {DEFAULT!r}, a workdir or a weights file"
        )
    path = find_checkpoint(path) if path.is_dir() else path
    return _load(path.absolute(), path.stat().st_mtime_ns)


def export_model(model: str, output: Path) -> None:
    """Writes a model as a weights file."""
    if output.suffix != ".safetensors":
        raise InputError(f"{output} must end in .safetensors")
    refuse_to_overwrite([DEFAULT_WEIGHTS if model == DEFAULT else Path(model)], [output])
    trained = load_model(model)
    write_weights(output, trained.settings, trained.variables)


@functools.lru_cache(maxsize=4)
def _load(path: Path, modified: int) -> Model:
    settings, variables = read_checkpoint(path) if path.is_dir() else read_weights(path)
    if path != DEFAULT_WEIGHTS and not _fits(settings, variables):
        raise InputError(
            f"{path} is damaged: its weights are not finite, or not those of the network it names"
        )
    return Model(settings, variables)


def _fits(settings: Mapping[str, Any], variables: Mapping[str, Any]) -> bool:
    try:
        image = np.zeros((1, SIZE_STEP, SIZE_STEP, 3), np.float32)
        wanted = jax.eval_shape(build_model(settings).init, jax.random.key(0), image)
        same = jax.tree.map(
            lambda a, b: a.shape == b.shape and np.isfinite(b).all(), wanted, variables
        )
        return jax.tree.all(same) and settings["size"] in range(SIZE_STEP, MAX_SIZE + 1, SIZE_STEP)
    except (KeyError, TypeError, ValueError):
        return False
