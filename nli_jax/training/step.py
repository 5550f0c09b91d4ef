"""One step of training, as a per-device function with a named axis, and its spread over devices."""

from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from clu import metrics
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from nli_jax.data.augmentation import Compose, Example, compose_batch
from nli_jax.imaging.layers import LAYER_NAMES
from nli_jax.losses import Loss
from nli_jax.training.state import TrainState

AXIS = "batch"

Losses: Any = metrics.Collection.create(
    **{name: metrics.Average.from_output(name) for name in ("total", *LAYER_NAMES)}
)
Step = Callable[[TrainState, Any, Example], tuple[TrainState, Any]]
"""From the state, the running `Losses` and a batch to the next state and running losses."""


def make_step(
    network: nn.Module, optimizer: optax.GradientTransformation, loss: Loss, compose: Compose
) -> Step:
    """The step for one device's share of a batch. Run it under `Devices.spread` or `jax.pmap`."""

    def step(state: TrainState, running: Any, batch: Example) -> tuple[TrainState, Any]:
        sample = compose_batch(compose, batch)

        def objective(params: Any) -> tuple[jax.Array, Any]:
            variables = {**state.variables, "params": params}
            layers, statistics = network.apply(
                variables,
                sample.image,
                sample.mask,
                train=True,
                mutable=["batch_stats"],
                rngs={"dropout": jax.random.key(batch.seed[0])},
            )
            terms = loss(layers, sample.truth, sample.image)
            total = optax.tree.sum(terms)
            return total, ({"total": total, **terms}, statistics)

        params = state.variables["params"]
        gradients, (terms, statistics) = jax.grad(objective, has_aux=True)(params)
        # The network itself has already averaged its batch statistics over the axis.
        gradients, terms = jax.lax.pmean((gradients, terms), AXIS)
        updates, moments = optimizer.update(gradients, state.optimizer, params)
        variables = {**statistics, "params": optax.apply_updates(params, updates)}
        return TrainState(variables, moments), running.merge(
            Losses.single_from_model_output(**terms)
        )

    return step


class Devices:
    """Data parallelism: every device holds the whole state, and an equal share of each batch."""

    def __init__(self, devices: Sequence[Any] | None = None) -> None:
        self._mesh = Mesh(np.array(devices or jax.devices()), (AXIS,))
        self.count = self._mesh.size

    def replicate(self, tree: Any) -> Any:
        return jax.device_put(tree, NamedSharding(self._mesh, P()))

    def share(self, batch: Any) -> Any:
        return jax.device_put(batch, NamedSharding(self._mesh, P(AXIS)))

    def spread(self, function: Callable[..., Any], donate: bool = False) -> Callable[..., Any]:
        """Compiles a function from two replicated trees and a shared batch to a replicated tree."""
        # Unchecked, collectives mean what they do under pmap: gradients are not summed implicitly.
        mapped = jax.shard_map(
            function, mesh=self._mesh, in_specs=(P(), P(), P(AXIS)), out_specs=P(), check_vma=False
        )
        return jax.jit(mapped, donate_argnums=0 if donate else ())
