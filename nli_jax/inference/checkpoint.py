"""Reads a training run's Orbax checkpoints."""

import json
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from nli_jax.errors import InputError

CHECKPOINT_VERSION = 1
FOLDER = "checkpoints"


class Damaged(InputError):
    def __init__(self, checkpoint: Path) -> None:
        super().__init__(
            f"{checkpoint} is damaged, or not one of nli-jax's checkpoints; "
            "an older step's folder works as a model too"
        )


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
    steps = (path for path in folder.glob("*") if path.name.isdecimal() and path.is_dir())
    return sorted(steps, key=lambda step: int(step.name))


def checksum(tree: Any) -> int:
    """Orbax does not notice a changed byte inside an array. The leaves' order does not matter."""
    return sum(zlib.crc32(np.ascontiguousarray(x).data) for x in jax.tree.leaves(tree))


def read_config(checkpoint: Path) -> dict[str, Any]:
    return _read_about(checkpoint)["config"]


def read_item(checkpoint: Path, name: str, like: Any = None) -> Any:
    """The variables or the optimiser's state, as NumPy arrays whatever devices saved them."""
    import orbax.checkpoint as ocp  # Slow to import, and a weights file does not need it.
    from etils import epath

    expected = _read_about(checkpoint).get("checksums", {}).get(name)
    folder = epath.Path(checkpoint.absolute() / name)
    alone = ocp.options.MultiprocessingOptions(
        primary_host=None, active_processes={jax.process_index()}
    )
    try:
        reader = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
        tree = reader.metadata(folder).tree if like is None else like
        on_host = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), tree)
        item = reader.restore(folder, args=ocp.args.PyTreeRestore(like, restore_args=on_host))
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # Orbax reports a damaged array as a bare Exception.
        raise Damaged(checkpoint) from error
    if expected not in (None, checksum(item)):
        raise Damaged(checkpoint)
    return item


def read_checkpoint(checkpoint: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's settings and its variables."""
    return read_config(checkpoint)["model"], read_item(checkpoint, "variables")


def _read_about(checkpoint: Path) -> dict[str, Any]:
    try:
        about = json.loads((checkpoint / "config" / "metadata").read_text())
        if about["version"] == CHECKPOINT_VERSION and about["config"]["model"]:
            return about
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Damaged(checkpoint) from error
    raise InputError(f"{checkpoint} has format {about['version']}: upgrade nli-jax to read it")
