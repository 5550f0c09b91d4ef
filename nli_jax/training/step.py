"""One step of training, as a per-device function with a named axis."""

from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from clu import metrics

from nli_jax.training.devices import AXIS
from nli_jax.training.state import TrainState

Objective = Callable[[Callable[..., Any], Any, Any], dict[str, jax.Array]]
"""From the network as a function of images and masks, its parameters and a batch, to the terms of
the loss. Training sums them."""

Step = Callable[[TrainState, Any, Any], tuple[TrainState, Any]]
"""From the state, the running means and a batch to the next state and running means."""


def no_losses(terms: Sequence[str]) -> dict[str, metrics.Average]:
    return {name: metrics.Average.empty() for name in ("total", *terms)}


def make_step(
    network: nn.Module,
    optimizer: optax.GradientTransformation,
    objective: Objective,
    accumulate: int = 1,
) -> Step:
    """The step for one device's share of a batch. Run it under `Devices.spread` or `jax.pmap`.

    The batch goes through the network in `accumulate` parts, each with its own batch statistics.
    """

    def gradients_of(variables: Any, part: Any) -> tuple[Any, Any]:
        def total(params: Any) -> tuple[jax.Array, Any]:
            after = dict(variables)

            def apply(*inputs: jax.Array) -> Any:
                output, statistics = network.apply(
                    {**variables, "params": params},
                    *inputs,
                    train=True,
                    mutable=["batch_stats"],
                    rngs={"dropout": jax.random.key(part.seed[0])},
                )
                after.update(statistics)
                return output

            terms = objective(apply, params, part)
            terms["total"] = optax.tree.sum(terms)
            return terms["total"], (after, terms)

        gradients, (after, terms) = jax.grad(total, has_aux=True)(variables["params"])
        return after, (gradients, terms)

    def accumulated(variables: Any, batch: Any) -> tuple[Any, Any]:
        # Every n-th example, so that a part is the same examples on any number of devices.
        parts = jax.tree.map(
            lambda x: x.reshape(-1, accumulate, *x.shape[1:]).swapaxes(0, 1), batch
        )

        def add(carried: tuple[Any, Any], part: Any) -> tuple[tuple[Any, Any], None]:
            after, found = gradients_of(carried[0], part)
            return (after, optax.tree.add_scale(carried[1], 1 / accumulate, found)), None

        shapes = jax.eval_shape(gradients_of, variables, jax.tree.map(lambda x: x[0], parts))[1]
        return jax.lax.scan(add, (variables, jax.tree.map(jnp.zeros_like, shapes)), parts)[0]

    def step(state: TrainState, running: Any, batch: Any) -> tuple[TrainState, Any]:
        variables, found = (accumulated if accumulate > 1 else gradients_of)(state.variables, batch)
        # The network itself has already averaged its batch statistics over the axis.
        gradients, terms = jax.lax.pmean(found, AXIS)
        updates, moments = optimizer.update(gradients, state.optimizer, variables["params"])
        variables["params"] = optax.apply_updates(variables["params"], updates)
        running = {k: running[k].merge(metrics.Average.from_model_output(terms[k])) for k in terms}
        return TrainState(variables, moments), running

    return step
