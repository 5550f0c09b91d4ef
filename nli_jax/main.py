"""Trains a model: `python -m nli_jax.main --config=configs/quickstart.py [--workdir=DIR]`."""

import math
import os
from pathlib import Path

from absl import app, flags, logging
from ml_collections import config_flags

from nli_jax.errors import one_line_errors

_CONFIG = config_flags.DEFINE_config_file("config", None, "The experiment: a file in configs/.")
_WORKDIR = flags.DEFINE_string(
    "workdir", None, "Where the run is kept. Default: runs/<config's name>."
)
flags.mark_flag_as_required("config")


def main(argv: list[str]) -> None:
    if argv[1:]:
        raise app.UsageError(f"unexpected arguments: {' '.join(argv[1:])}")
    if not flags.FLAGS["verbosity"].present:
        logging.set_verbosity(logging.ERROR)
    import loky

    # XLA spreads one small convolution over cores poorly, so each core becomes a device.
    if "device_count" not in os.environ.get("XLA_FLAGS", ""):
        count = math.gcd(loky.cpu_count(only_physical_cores=True), _CONFIG.value.batch_size)
        os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(count))
    from nli_jax.experiments.paper import run_experiment
    from nli_jax.training.loop import train

    config = _CONFIG.value
    with one_line_errors():
        if "experiment" in config:
            # One workdir for all the tables of a scale, because they share models.
            workdir = Path(_WORKDIR.value or Path("runs", config.experiment.scale))
            print(run_experiment(config, workdir).markdown())
            print(workdir / "tables" / config.experiment.name / "report.html")
        else:
            name = Path(config_flags.get_config_filename(flags.FLAGS["config"])).stem
            workdir = Path(_WORKDIR.value or Path("runs", name))
            train(config, workdir)
            print(f"The model is in {workdir}: pass that as --model.")


if __name__ == "__main__":
    app.run(main)
