"""Saves a run in `<workdir>/checkpoints/<step>/`, and takes it up again."""

from pathlib import Path
from typing import Any

import orbax.checkpoint as ocp
from ml_collections import ConfigDict

from nli_jax.errors import InputError
from nli_jax.inference.checkpoint import CHECKPOINT_VERSION, FOLDER, read_config
from nli_jax.training.state import TrainState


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
        saved = ConfigDict(read_config(self._folder / str(step)))
        for key in ("model.name", "model.width", "model.variant", "optimizer.name", "loss"):
            if saved[key] != self._config[key]:
                raise InputError(
                    f"{self._folder.parent} holds a run whose {key} is {saved[key]!r}, "
                    f"not {self._config[key]!r}: choose another --workdir"
                )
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
