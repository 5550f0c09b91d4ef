"""Keeps a workdir for one run."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock
from flax import traverse_util
from ml_collections import ConfigDict

from nli_jax.errors import InputError
from nli_jax.inference.checkpoint import FOLDER, Damaged, read_config, saved_steps
from nli_jax.training.config import default_config

_IDENTITY = re.compile(
    r"model\.(name|width|variant)|optimizer\.name|loss|freeze_encoder|seed|data\.sets"
)
_INCIDENTAL = re.compile(
    r".*_every|keep_checkpoints|eval_examples|watch_mit|init_from|data\.(.*dir|envmaps|test_views)"
)
"""Settings that cannot change the weights, and paths, which may move."""


@contextlib.contextmanager
def claimed(workdir: Path) -> Iterator[None]:
    """The system drops this lock when the process ends, however it ends."""
    workdir.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(workdir / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{workdir} holds a run that is still going: stop it, or choose another --workdir"
        ) from None
    try:
        yield
    finally:
        lock.release()


def refuse_another_run(workdir: Path, config: ConfigDict) -> None:
    """A run may go on with another length, rate, batch or precision, but not as another model."""
    _compare(workdir, config, filter(_IDENTITY.fullmatch, _flat(config.to_dict())))


def is_finished(workdir: Path, config: ConfigDict) -> bool:
    """Whether the workdir holds this very run to its last step. Any other run is refused."""
    keys = [key for key in _flat(config.to_dict()) if not _INCIDENTAL.fullmatch(key)]
    return _compare(workdir, config, keys) == config.num_steps


def _flat(config: dict[str, Any]) -> dict[str, Any]:
    return traverse_util.flatten_dict(json.loads(json.dumps(config)), sep=".")


def _compare(workdir: Path, config: ConfigDict, keys: Iterable[str]) -> int:
    """With the newest checkpoint whose config can be read. Gives its step, or 0."""
    wanted = _flat(config.to_dict())
    for checkpoint in reversed(saved_steps(workdir / FOLDER)):
        with contextlib.suppress(Damaged):
            # A setting that is newer than the checkpoint had its default.
            saved = _flat(default_config().to_dict()) | _flat(read_config(checkpoint))
            for key in keys:
                if saved.get(key) != wanted[key]:
                    raise InputError(
                        f"{workdir} holds a run whose {key} is {saved.get(key)!r}, "
                        f"not {wanted[key]!r}: choose another --workdir"
                    )
            return int(checkpoint.name)
    return 0
