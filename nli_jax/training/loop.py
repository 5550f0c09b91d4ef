"""A whole run: build the data, resume, train, evaluate and report."""

import contextlib
import copy
import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from flax import traverse_util
from ml_collections import ConfigDict
from tqdm import tqdm

from nli_jax.compiling import on_cpu
from nli_jax.data import sets
from nli_jax.data.builder import Builder, MissingData
from nli_jax.data.pipeline import Share, held_out_batches, training_batches
from nli_jax.data.resident import Resident
from nli_jax.errors import InputError
from nli_jax.evaluation.benchmarks import mit_benchmark
from nli_jax.evaluation.evaluate import run_methods
from nli_jax.evaluation.methods import model_method
from nli_jax.evaluation.scores import Scores
from nli_jax.evaluation.tables import brief_table
from nli_jax.files import refuse_address, write_json, write_text
from nli_jax.inference.model import Model, load_model
from nli_jax.models import build_model
from nli_jax.training.checkpoints import Checkpoints
from nli_jax.training.config import check_config
from nli_jax.training.curves import Curves
from nli_jax.training.devices import AXIS, Devices, is_leader, wait_for_hosts
from nli_jax.training.layer_task import LayerTask
from nli_jax.training.ranking_task import RankingTask
from nli_jax.training.state import TrainState, build_optimizer
from nli_jax.training.step import make_step, no_losses
from nli_jax.training.stepping import Stepper
from nli_jax.training.task import Task
from nli_jax.training.validation import Validator
from nli_jax.training.workdir import claimed, refuse_another_run


def train(config: ConfigDict, workdir: str | Path) -> dict[str, Scores]:
    """Trains up to `config.num_steps`, from the workdir's newest checkpoint if it has one.

    Returns:
        The final errors by method, which are also printed and written to `results.json`.
    """
    workdir, config, devices = Path(workdir), copy.deepcopy(config), Devices()
    start_from = load_model(config.init_from, any_kind=True) if config.init_from else None
    if start_from:
        config.model = dict(start_from.settings)
        config.model.size = config.tuned_size or config.model.size
    check_config(config)
    refuse_address(workdir)
    _check_batch(config, devices.count)
    network = build_model(config.model, AXIS, config.freeze_encoder, config.precision)
    refuse_another_run(workdir, config)
    watched = config.watch_mit and mit_benchmark(Path(config.watch_mit), "train")

    builders = open_data(config.data)
    task: Task = (RankingTask if config.loss == "ranking" else LayerTask)(config, builders)
    share = Share(config.batch_size, jax.process_index(), jax.process_count())
    held_out = held_out_batches(builders, task.prepare, share, config.eval_examples)
    validator = held_out and Validator(network, task, devices, held_out)
    optimizer = build_optimizer(config.optimizer, config.num_steps, config.freeze_encoder)

    def first_state() -> TrainState:
        variables = (
            start_from.variables if start_from else task.initial_variables(network, config.seed)
        )
        return TrainState(variables, jax.jit(optimizer.init)(variables["params"]))

    with contextlib.ExitStack() as stack:
        if is_leader():
            stack.enter_context(claimed(workdir))
        checkpoints = Checkpoints(workdir, config)
        start, state = checkpoints.resume(optimizer) or (0, first_state())
        curves = Curves(workdir if is_leader() else None, start + 1)
        stack.callback(curves.close)

        def evaluate(step: int, state: TrainState) -> dict[str, Scores]:
            results: dict[str, Scores] = {}
            if validator:
                results, sheet = validator(state.variables)
                curves.picture(step, "held_out", sheet)
            if watched:
                model = Model(config.model.to_dict(), jax.device_get(state.variables))
                method = {"": model_method(model, own_outputs=False)}
                results["model on MIT train"] = run_methods(watched, method, False)[0].scores()[""]
            flat = traverse_util.flatten_dict(results)
            curves.scalars(step, {"{}/{}_{}".format(*key): value for key, value in flat.items()})
            if results and is_leader():
                table = brief_table(results, task.headings).markdown()
                tqdm.write(f"Held-out errors at step {step}:\n{table}")
            return results

        step = make_step(network, optimizer, task.objective, config.accumulate)
        batches = _batches(config, builders, task, share, devices, start)
        stepper = Stepper(config, devices, step, no_losses(task.terms), curves)
        state = stepper.run(devices.replicate(state), start, batches, checkpoints.save, evaluate)
        results = evaluate(max(start, config.num_steps), state)
        if is_leader():
            write_json(workdir / "results.json", results)
            write_text(workdir / "results.md", brief_table(results, task.headings).markdown())
        wait_for_hosts("finished")
    return results


def open_data(data: ConfigDict) -> list[Builder]:
    """One host builds what is missing, and the others then find it built."""
    changes = {key: data[key] for key in ("size", "views", "objects", "test_views")}
    if not is_leader():
        wait_for_hosts("built")
    try:
        builders = [
            sets.prepare(name, data.dir, data.manual_dir, data.envmaps, **changes)
            for name in data.sets
        ]
    except MissingData as error:
        raise InputError(
            f"{error} Then name that directory with --config.data.manual_dir=DIR. "
            "To train now, with no download, use --config=configs/quickstart.py."
        ) from None
    if is_leader():
        wait_for_hosts("built")
    return builders


def _batches(
    config: ConfigDict,
    builders: list[Builder],
    task: Task,
    share: Share,
    devices: Devices,
    start: int,
) -> Iterator[Any]:
    data = config.data
    read = functools.partial(training_batches, builders, data.weights, seed=config.seed)
    if not data.resident or on_cpu():
        return map(devices.share, read(task.prepare, share, first_step=start))
    assert isinstance(task, LayerTask)
    wide = task.prepare.widened()
    wide.draw_paints()
    resident = Resident(read(wide, Share(64)), data.resident, devices.mesh)
    return resident.batches(
        config.batch_size, data.crop, bool(task.prepare.paints), config.seed, start
    )


def _check_batch(config: ConfigDict, devices: int) -> None:
    if config.batch_size % (parts := devices * config.accumulate):
        turns = f" in {config.accumulate} parts" * (config.accumulate > 1)
        raise InputError(
            f"batch_size {config.batch_size} cannot be shared among {devices} devices{turns}: "
            f"pass --config.batch_size={math.ceil(config.batch_size / parts) * parts}"
        )
