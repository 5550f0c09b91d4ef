"""Saves a run in `<workdir>/checkpoints/<step>/`, and takes it up again."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import orbax.checkpoint as ocp
from flax import traverse_util
from ml_collections import ConfigDict

from nli_jax.errors import InputError
from nli_jax.inference.checkpoint import CHECKPOINT_VERSION, FOLDER, read_config, saved_steps
from nli_jax.training.config import default_config
from nli_jax.training.state import TrainState

_NETWORK = (
    "model.name",
    "model.width",
    "model.variant",
    "optimizer.name",
    "loss",
    "freeze_encoder",
)
_INCIDENTAL = re.compile(
    r".*_every|keep_checkpoints|eval_examples|watch_mit|init_from|data\.(.*dir|envmaps|test_views)"
)
"""Settings that cannot change the weights, and paths, which may move."""


def is_finished(workdir: Path, config: ConfigDict) -> bool:
    """Whether the workdir holds this very run to its last step. Any other run is refused."""
    steps = saved_steps(workdir / FOLDER)
    if steps:
        keys = [key for key in _flat(config.to_dict()) if not _INCIDENTAL.fullmatch(key)]
        _refuse_another_run(steps[-1], config, keys)
    return bool(steps) and int(steps[-1].name) == config.num_steps


def _flat(config: dict[str, Any]) -> dict[str, Any]:
    return traverse_util.flatten_dict(json.loads(json.dumps(config)), sep=".")


def _refuse_another_run(checkpoint: Path, config: ConfigDict, keys: Iterable[str]) -> None:
    # A setting that is newer than the checkpoint had its default.
    saved = _flat(default_config().to_dict()) | _flat(read_config(checkpoint))
    wanted = _flat(config.to_dict())
    for key in keys:
        if saved[key] != wanted[key]:
            raise InputError(
                f"{checkpoint.parents[1]} holds a run whose {key} is {saved[key]!r}, "
                f"not {wanted[key]!r}: choose another --workdir"
            )


class Checkpoints:
    """Each holds `config` (JSON), `variables` and `optimizer`. A save is atomic."""

    def __init__(self, workdir: Path, config: ConfigDict) -> None:
        self._folder, self._config = workdir.absolute() / FOLDER, config
        options = ocp.CheckpointManagerOptions(
            max_to_keep=config.keep_checkpoints,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=True,
        )
        self._manager = ocp.CheckpointManager(self._folder, options=options)

    def resume(self, state: TrainState) -> tuple[int, TrainState]:
        """The newest step and its state, laid out like `state`; or 0 and `state` itself."""
        step = self._manager.latest_step()
        if step is None:
            return 0, state
        _refuse_another_run(self._folder / str(step), self._config, _NETWORK)
        items: dict[str, Any] = {k: ocp.args.StandardRestore(v) for k, v in state._asdict().items()}
        restored = self._manager.restore(step, args=ocp.args.Composite(**items))
        return step, TrainState(**restored)

    def save(self, step: int, state: TrainState) -> None:
        items: dict[str, Any] = {k: ocp.args.StandardSave(v) for k, v in state._asdict().items()}
        config = ocp.args.JsonSave(
            {"version": CHECKPOINT_VERSION, "config": self._config.to_dict()}
        )
        self._manager.save(step, args=ocp.args.Composite(config=config, **items), force=True)

    def close(self) -> None:
        self._manager.close()
