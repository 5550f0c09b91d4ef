"""Reads a model out of a training run's Orbax checkpoint."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
from etils import epath

from nli_jax.errors import InputError

CHECKPOINT_VERSION = 1
FOLDER = "checkpoints"


def find_checkpoint(path: Path) -> Path:
    """A workdir's newest checkpoint; `path` may also be its checkpoints' folder, or one of them."""
    if (path / "variables").is_dir():
        return path
    steps = saved_steps(path / FOLDER if (path / FOLDER).is_dir() else path)
    if not steps:
        raise InputError(f"{path} holds no checkpoint")
    return steps[-1]


def saved_steps(folder: Path) -> list[Path]:
    """The checkpoints in a folder, oldest first."""
    steps = (found.parent for found in folder.glob("*/variables") if found.parent.name.isdecimal())
    return sorted(steps, key=lambda step: int(step.name))


def read_config(checkpoint: Path) -> dict[str, Any]:
    try:
        saved = json.loads((checkpoint / "config" / "metadata").read_text())
        version, config = saved["version"], saved["config"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{checkpoint} is damaged, or not one of nli-jax's checkpoints") from error
    if version != CHECKPOINT_VERSION:
        raise InputError(f"{checkpoint} has format {version}: upgrade nli-jax to read it")
    return config


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's settings and its variables, as NumPy arrays whatever devices saved them."""
    import orbax.checkpoint as ocp  # Slow to import, and a weights file does not need it.

    checkpoint = find_checkpoint(path)
    settings = read_config(checkpoint)["model"]
    folder = epath.Path(checkpoint.absolute() / "variables")
    try:
        reader = ocp.PyTreeCheckpointHandler()
        tree = reader.metadata(folder).tree
        on_host = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), tree)
        return settings, reader.restore(folder, restore_args=on_host)
    except Exception as error:  # Orbax reports a damaged array as a bare Exception.
        raise InputError(f"{checkpoint} is damaged") from error
