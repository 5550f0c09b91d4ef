"""The quickstart, shrunk."""

import copy
import runpy
from pathlib import Path

CONFIGS = Path(__file__).parents[2] / "configs"
SMALL = {
    "data.size": 32,
    "data.objects": 15,
    "data.crop": 32,
    "data.compose": "rendered",  # Far quicker to compile.
    "model.width": 0.125,
    "model.size": 32,
    "optimizer.name": "adam",
    "optimizer.learning_rate": 0.01,
    "batch_size": 8,
    "num_steps": 120,
    "checkpoint_every": 100,
}


def read_config(name, *arguments):
    return runpy.run_path(str(CONFIGS / name))["get_config"](*arguments)


def command(config, workdir, **changes):
    """Python's arguments for the same run."""
    flags = SMALL | {"data.dir": config.data.dir} | changes
    start = ["-m", "nli_jax.main", f"--config={CONFIGS / 'quickstart.py'}", f"--workdir={workdir}"]
    return start + [f"--config.{key}={value}" for key, value in flags.items()]


def changed(config, **changes):
    config = copy.deepcopy(config)
    config.update_from_flattened_dict(changes)
    return config
