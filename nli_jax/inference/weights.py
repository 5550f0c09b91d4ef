"""The weights file: safetensors, which holds only numbers and text, so loading one runs no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from flax import traverse_util

from nli_jax.errors import InputError
from nli_jax.files import atomic

WEIGHTS_VERSION = 1
_KEY = "nli_jax"


def write_weights(path: Path, settings: Mapping[str, Any], variables: Mapping[str, Any]) -> None:
    """Kernels, which are nearly all of the size, are rounded to float16."""
    arrays = {
        name: np.asarray(array, np.float16 if name.endswith("kernel") else np.float32, order="C")
        for name, array in traverse_util.flatten_dict(dict(variables), sep="/").items()
    }
    header = {_KEY: json.dumps({"version": WEIGHTS_VERSION, "model": dict(settings)})}
    with atomic(path) as partial:
        partial.write_bytes(safetensors.numpy.save(arrays, header))


def read_weights(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's settings and its variables."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_KEY])
            if header["version"] == WEIGHTS_VERSION:
                arrays = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
                return header["model"], traverse_util.unflatten_dict(arrays, sep="/")
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is truncated, or not a weights file from `nli-jax export`"
        ) from error
    raise InputError(f"{path} has format {header['version']}: upgrade nli-jax to read it")
