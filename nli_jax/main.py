"""Trains a model: `python -m nli_jax.main --config=configs/quickstart.py [--workdir=DIR]`."""

import math
import os
from pathlib import Path

from absl import app, flags, logging
from ml_collections import config_flags

from nli_jax.errors import InputError, one_line_errors

_CONFIG = config_flags.DEFINE_config_file("config", None, "The experiment: a file in configs/.")
_WORKDIR = flags.DEFINE_string(
    "workdir", None, "Where the run is kept. Default: runs/<config's name>."
)
_DISTRIBUTED = flags.DEFINE_bool("distributed", False, "Join a TPU slice's or a Slurm job's hosts.")
_COORDINATOR = flags.DEFINE_string("coordinator", None, "On any other cluster: host 0's HOST:PORT,")
_HOSTS = flags.DEFINE_integer("num_processes", None, "the number of processes,", lower_bound=1)
_HOST = flags.DEFINE_integer("process_id", None, "and this one's number.", lower_bound=0)
flags.mark_flag_as_required("config")


def main(argv: list[str]) -> None:
    if argv[1:]:
        raise app.UsageError(f"unexpected arguments: {' '.join(argv[1:])}")
    if not flags.FLAGS["verbosity"].present:
        logging.set_verbosity(logging.ERROR)
    config = _CONFIG.value
    with one_line_errors():
        _set_up_devices(config.batch_size // max(1, config.accumulate))
        from nli_jax.experiments.paper import run_experiment
        from nli_jax.training.loop import train

        if "experiment" in config:
            # One workdir for all the tables of a scale, because they share models.
            workdir = Path(_WORKDIR.value or Path("runs", config.experiment.scale))
            print(run_experiment(config, workdir).markdown())
            print(workdir / "tables" / config.experiment.name / "report.html")
        else:
            file, _, variant = config_flags.get_config_filename(flags.FLAGS["config"]).partition(
                ".py:"
            )
            name = "-".join(filter(None, [Path(file).stem, *variant.split(",")]))
            workdir = Path(_WORKDIR.value or Path("runs", name))
            train(config, workdir)
            print(f"The model is in {workdir}: pass that as --model.")


def _set_up_devices(batch_size: int) -> None:
    import loky

    cluster = _COORDINATOR.value, _HOSTS.value, _HOST.value
    if cluster.count(None) not in (0, 3):
        raise InputError("--coordinator, --num_processes and --process_id go together")
    # XLA spreads one small convolution over cores poorly, so each core becomes a device.
    if "device_count" not in os.environ.get("XLA_FLAGS", "") and not (
        _DISTRIBUTED.value or cluster[0]
    ):
        count = math.gcd(loky.cpu_count(only_physical_cores=True), batch_size)
        os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(count))
    import jax

    try:
        if cluster[0]:
            jax.distributed.initialize(
                *cluster, cluster_detection_method="deactivate", coordinator_bind_address=cluster[0]
            )
        elif _DISTRIBUTED.value:
            jax.distributed.initialize()
    except ValueError as error:
        raise InputError(f"the other hosts cannot be joined: {error}") from error


def _parse(argv: list[str]) -> list[str]:
    """ml_collections reports a mistyped key, or a config that fails, with a traceback."""
    with one_line_errors():
        try:
            return app.parse_flags_with_usage(argv)
        except (AttributeError, KeyError, IndexError) as error:
            raise InputError(f"no such setting: {' '.join(str(error.args[0]).split())}") from None


if __name__ == "__main__":
    app.run(main, flags_parser=_parse)
