"""What a run carries from step to step, and the optimiser that changes it."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from nli_jax.networks import SIZE_STEP


class TrainState(NamedTuple):
    """`variables` is what `apply` takes: "params", and "batch_stats" if the network has any."""

    variables: dict[str, Any]
    optimizer: Any


def initial_variables(network: nn.Module, seed: int) -> dict[str, Any]:
    return jax.jit(network.init)(jax.random.key(seed), jnp.zeros((1, SIZE_STEP, SIZE_STEP, 3)))


def build_optimizer(
    settings: ConfigDict, num_steps: int, frozen_encoder: bool = False
) -> optax.GradientTransformation:
    """The rate rises in a straight line, holds, and falls in a straight line; SGD's as the root."""

    def rate(step: Any) -> jax.Array:
        rising = (step + 1) / max(1, settings.warmup * num_steps)
        falling = (num_steps - step) / max(1, settings.decay * num_steps)
        falling = jnp.sqrt(falling) if settings.name == "sgd" else falling
        return settings.learning_rate * jnp.clip(jnp.minimum(rising, falling), 0, 1)

    if settings.name == "adadelta":
        optimizer = optax.adadelta(rate, rho=0.9, eps=1e-6, weight_decay=settings.weight_decay)
    elif settings.name == "sgd":
        optimizer = optax.chain(
            optax.add_decayed_weights(settings.weight_decay, _kernels),
            optax.stateless(lambda updates, _: jax.tree.map_with_path(_caffe_rate, updates)),
            optax.sgd(rate, momentum=0.9),
        )
    elif settings.name == "adam":
        optimizer = optax.adamw(rate, b2=0.99, weight_decay=settings.weight_decay)
    else:
        optimizer = optax.contrib.muon(
            rate,
            beta=0.9,
            weight_decay=settings.weight_decay,
            adam_b2=0.99,
            muon_weight_dimension_numbers=_muon_axes,
            consistent_rms=0.2,  # Steps as large as Adam's, so that one rate serves both.
        )
    clip = optax.clip_by_global_norm(settings.clip) if settings.clip else optax.identity()
    if (share := settings.get("features_rate", 1)) != 1:
        slowed = optax.masked(
            optax.scale(share), lambda p: {name: name == "features" for name in p}
        )
        optimizer = optax.chain(optimizer, slowed)
    if frozen_encoder:  # Even with no gradient, weight decay would move it.
        optimizer = optax.partition({"free": optimizer, "frozen": optax.set_to_zero()}, _encoder)
    return optax.chain(clip, optimizer)


def _encoder(params: Any) -> Any:
    return jax.tree.map_with_path(
        lambda path, _: "frozen" if "encoder" in path[0].key else "free", params
    )


def _kernels(params: Any) -> Any:
    return jax.tree.map(lambda p: p.ndim > 1, params)


def _caffe_rate(path: Any, update: jax.Array) -> jax.Array:
    """Direct Intrinsics' multipliers: ten beyond the layers that read the image, two for a bias."""
    layer = 1 if path[0].key in ("alexnet", "fine") else 10
    return update * layer * (2 if path[-1].key.endswith("bias") else 1)


def _muon_axes(params: Any) -> Any:
    """Muon takes the 3x3 and 2x2 kernels, as matrices from inputs to outputs; Adam the rest."""
    kernel = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)
    return jax.tree.map(lambda p: kernel if p.shape[:2] in ((3, 3), (2, 2)) else None, params)
