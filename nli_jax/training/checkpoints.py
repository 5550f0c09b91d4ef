"""Saves a run in `<workdir>/checkpoints/<step>/`, and takes it up again.

A checkpoint holds `config` (JSON), `variables` and `optimizer`. It gets its name only once it is
whole, and older ones go only after that.
"""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
from ml_collections import ConfigDict

from nli_jax.errors import InputError
from nli_jax.inference.checkpoint import (
    CHECKPOINT_VERSION,
    FOLDER,
    Damaged,
    checksum,
    read_item,
    saved_steps,
)
from nli_jax.training.devices import is_leader, wait_for_hosts
from nli_jax.training.state import TrainState

_LEAVING = ".leaving"


class Checkpoints:
    def __init__(self, workdir: Path, config: ConfigDict) -> None:
        self._folder, self._config = workdir.absolute() / FOLDER, config
        # Every host has the whole state, so one can save alone.
        alone = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
        handlers: dict[str, Any] = {
            name: ocp.StandardCheckpointHandler(multiprocessing_options=alone)
            for name in TrainState._fields
        }
        handlers["config"] = ocp.JsonCheckpointHandler(multiprocessing_options=alone)
        options = ocp.CompositeOptions(multiprocessing_options=alone)
        self._saver = ocp.Checkpointer(
            ocp.CompositeCheckpointHandler(composite_options=options, **handlers),
            multiprocessing_options=alone,
        )

    def resume(self, optimizer: optax.GradientTransformation) -> tuple[int, TrainState] | None:
        """The newest sound step and its state, if there is a checkpoint."""
        found, damaged = None, []
        for checkpoint in reversed(saved_steps(self._folder)):
            try:
                variables = read_item(checkpoint, "variables")
                like = jax.eval_shape(optimizer.init, variables["params"])
                state = TrainState(variables, read_item(checkpoint, "optimizer", like))
            except Damaged:
                damaged.append(checkpoint)
            else:
                found = int(checkpoint.name), state
                break
        if damaged and not found:
            raise InputError(
                f"every checkpoint in {self._folder} is damaged, or not one of nli-jax's: "
                "choose another --workdir"
            )
        wait_for_hosts("resumed")
        if is_leader():
            self._tidy()
            for checkpoint in damaged:
                aside = checkpoint.rename(f"{checkpoint}.damaged-{os.urandom(2).hex()}")
                print(
                    f"Checkpoint {checkpoint.name} is damaged, and is now {aside}. "
                    "The run goes on from the last sound one.",
                    file=sys.stderr,
                )
        return found

    def save(self, step: int, state: TrainState) -> None:
        items = jax.device_get(state)._asdict()
        if not all(np.isfinite(x).all() for x in jax.tree.leaves(items)):
            raise not_finite("a weight", step)
        if not is_leader():
            return
        about = {
            "version": CHECKPOINT_VERSION,
            "config": self._config.to_dict(),
            "checksums": {name: checksum(tree) for name, tree in items.items()},
        }
        trees: dict[str, Any] = {name: ocp.args.StandardSave(x) for name, x in items.items()}
        try:
            arguments = ocp.args.Composite(config=ocp.args.JsonSave(about), **trees)
            self._saver.save(self._folder / str(step), args=arguments)
        except (OSError, ValueError) as error:  # TensorStore's are ValueErrors.
            free = shutil.disk_usage(self._folder.parent).free / 1e6
            cause = str(error).partition(" [source locations")[0]
            self._tidy()
            raise InputError(
                f"step {step} could not be saved in {self._folder}, which has {free:.0f} MB free. "
                f"Older checkpoints are untouched. The cause: {cause}"
            ) from error
        for old in saved_steps(self._folder)[: -self._config.keep_checkpoints]:
            shutil.rmtree(old.rename(f"{old}{_LEAVING}"))

    def _tidy(self) -> None:
        """What a killed run left half written, or half removed."""
        for pattern in (f"*{ocp.utils.TMP_DIR_SUFFIX}*", f"*{_LEAVING}"):
            for leftover in self._folder.glob(pattern):
                shutil.rmtree(leftover, ignore_errors=True)


def not_finite(what: str, step: int) -> InputError:
    return InputError(
        f"{what} is not finite by step {step}, which was not saved: lower optimizer.learning_rate"
    )
