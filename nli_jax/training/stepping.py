"""The steps of a run. The host stays ahead of the devices, and waits for them only to save."""

import collections
import math
import signal
import time
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from nli_jax.training.checkpoints import not_finite
from nli_jax.training.curves import Curves
from nli_jax.training.devices import AXIS, Devices, is_leader
from nli_jax.training.state import TrainState
from nli_jax.training.step import Step
from nli_jax.training.stopping import deferred_signals, stop

_AHEAD = 2
"""Steps that may be under way. Each holds a batch on the devices."""


class Stepper:
    def __init__(
        self, config: ConfigDict, devices: Devices, step: Step, no_losses: Any, curves: Curves
    ) -> None:
        self._config, self._devices, self._curves = config, devices, curves
        self._no_losses = devices.replicate(no_losses)

        def step_and_vote(state: TrainState, running: Any, inputs: Any) -> Any:
            """A signal may reach one host only, and all must stop at the same step."""
            batch, signalled = inputs
            return *step(state, running, batch), jax.lax.pmax(signalled.max(), AXIS)

        self._step = devices.spread(step_and_vote, donate=True)
        self._since: tuple[int, float] | None = None
        self._starved = 0.0

    def run(
        self,
        state: TrainState,
        start: int,
        batches: Iterable[Any],
        save: Callable[[int, TrainState], None],
        evaluate: Callable[[int, TrainState], object],
    ) -> TrainState:
        """From step `start` to the last, on batches that are shared among the devices.

        A signal saves, and then ends the program.
        """
        config, running, stream = self._config, self._no_losses, iter(batches)
        pending: collections.deque[tuple[int, Any, Any]] = collections.deque()
        bar = tqdm(
            desc="Training",
            total=config.num_steps,
            initial=start,
            unit="step",
            smoothing=0.02,
            disable=not is_leader(),
        )
        with bar, deferred_signals() as signals:
            for step in range(start + 1, config.num_steps + 1):
                asked = time.perf_counter()
                votes = np.full(jax.local_device_count(), max(signals, default=0), np.int32)
                inputs = next(stream), self._devices.share(votes)
                if pending and pending[-1][2].is_ready():
                    self._starved += time.perf_counter() - asked
                state, running, vote = self._step(state, running, inputs)
                pending.append((step, running, vote))
                if self._logs_at(step):
                    running = self._no_losses

                last = step == config.num_steps
                saving, voted = last or step % config.checkpoint_every == 0, 0
                while len(pending) >= (1 if saving or voted else _AHEAD):
                    voted = max(voted, self._finish(*pending.popleft(), bar))
                if saving or voted:
                    save(step, state)
                if voted:
                    bar.write(f"Saved step {step}. The same command goes on from there.")
                    stop(signal.Signals(voted))
                if step % config.eval_every == 0 and not last:
                    evaluate(step, state)
        return state

    def _logs_at(self, step: int) -> bool:
        return step % self._config.log_every == 0 or step == self._config.num_steps

    def _finish(self, step: int, running: Any, vote: jax.Array, bar: tqdm) -> int:
        """Looks at an earlier step's results, and gives the signal that any host had by then."""
        total, voted = jax.device_get((running["total"].total, vote))
        if not math.isfinite(total):
            raise not_finite("the loss", step)
        bar.update()
        if self._logs_at(step):
            now = time.perf_counter()
            values = {f"loss/{k}": x.total / x.count for k, x in jax.device_get(running).items()}
            if self._since:
                samples = (step - self._since[0]) * self._config.batch_size
                values["speed/samples_a_second"] = samples / (now - self._since[1])
                values["speed/input_wait"] = self._starved / (now - self._since[1])
            self._since, self._starved = (step, now), 0.0
            self._curves.scalars(step, values)
            bar.set_postfix(loss=f"{values['loss/total']:.4f}", refresh=False)
        return int(voted)
