"""A trained network, ready for images of any size."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from nli_jax.compiling import staged
from nli_jax.errors import InputError
from nli_jax.imaging.exposure import exposure_gain
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.resampling import resize
from nli_jax.inference.checkpoint import find_checkpoint, read_checkpoint
from nli_jax.inference.detail import WHITE_ALBEDO, Rule, apply_rule, fit_rule
from nli_jax.inference.framing import View, frame
from nli_jax.inference.weights import read_weights
from nli_jax.models import build_model
from nli_jax.networks import LIGHTNESS, SIZE_STEP, SIZES

DEFAULT = "default"
DEFAULT_WEIGHTS = Path(__file__).parent.parent / "weights" / "default.safetensors"


def look(network: nn.Module, variables: Any, image: jax.Array, mask: jax.Array) -> Layers:
    """The network's answer for images, [B, H, W, 3], which it sees at the exposure of training."""
    gain = exposure_gain(image, mask)
    image = image * gain
    # As in training, a background is clipped at white.
    image = jax.numpy.where(mask[..., None] > 0, image, image.clip(max=1))
    found: Any = network.apply(variables, image, mask)
    return Layers(found.albedo, found.shading / gain, found.specular / gain, mask)


def _look(network: nn.Module, variables: Any, image: jax.Array, mask: jax.Array) -> Layers:
    return Layers(*(x[0] for x in look(network, variables, image[None], mask[None])))


class Model:
    """`settings` is a config's `model` section. Images are linear, [H, W, 3]; masks [H, W]."""

    def __init__(self, settings: Mapping[str, Any], variables: Mapping[str, Any]) -> None:
        self.settings = settings
        self.variables = jax.device_put(variables)
        self.network = build_model(settings)
        self.gives_layers = settings["name"] not in LIGHTNESS

    def decompose(self, image: np.ndarray, mask: np.ndarray) -> Layers:
        """Layers that give the image back, with all of its detail, and with albedo in 0..1."""
        return apply_rule(self.rule(frame(image, mask, self.settings["size"])), image, mask)

    def rule(self, view: View) -> Rule:
        fit = staged(fit_rule, static_argnums=2)
        table, level, albedo = fit(view.image, self._answer(view), view.shrunk)
        brightest = max(float(np.percentile(np.asarray(albedo)[view.mask > 0], 99)), 1e-6)
        return Rule(
            view.spread(table), view.window, view.box, float(level), brightest / WHITE_ALBEDO
        )

    def predict(self, image: np.ndarray, mask: np.ndarray, crop: bool = True) -> Layers:
        """The network's own outputs, only resized. They need not add up to the image."""
        view = frame(image, mask, self.settings["size"], crop)
        layers = np.zeros((3, *image.shape), np.float32)
        for layer, small in zip(layers, jax.device_get(self._answer(view)), strict=False):
            small = np.moveaxis(view.spread(np.moveaxis(small, -1, 0)), 0, -1)
            layer[view.box] = resize(small[view.window], layer[view.box].shape[:2])
        return Layers._make([*layers, mask])

    def _answer(self, view: View) -> Layers:
        return staged(_look, static_argnums=0)(self.network, self.variables, view.image, view.mask)


def load_model(model: str | os.PathLike[str] = DEFAULT, any_kind: bool = False) -> Model:
    """Loads "default", a training run's workdir or a weights file. The last few are remembered.

    Without `any_kind`, a lightness model is refused.
    """
    path = DEFAULT_WEIGHTS if model == DEFAULT else Path(model)
    if not os.fspath(model) or not path.exists():
        raise InputError(
            f"unknown model {os.fspath(model)!r}: give {DEFAULT!r}, a workdir or a weights file"
        )
    path = find_checkpoint(path) if path.is_dir() else path
    loaded = _load(path.absolute(), path.stat().st_mtime_ns)
    if not (any_kind or loaded.gives_layers):
        raise InputError(f"{os.fspath(model)} gives lightness, not layers: use `nli-jax lightness`")
    return loaded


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
        return jax.tree.all(same) and settings["size"] in SIZES
    except (KeyError, TypeError, ValueError):
        return False
