"""A whole run: build the data, resume, train, evaluate and report."""

import contextlib
import copy
import math
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict
from tensorboardX import SummaryWriter
from tqdm import tqdm

from nli_jax.data import sets
from nli_jax.data.augmentation import COMPOSITIONS
from nli_jax.data.builder import Builder, MissingData
from nli_jax.data.pipeline import Cropper, held_out_batches, training_batches
from nli_jax.errors import InputError
from nli_jax.evaluation.benchmarks import mit_benchmark
from nli_jax.evaluation.evaluate import run_methods
from nli_jax.evaluation.methods import model_method
from nli_jax.evaluation.scores import Scores
from nli_jax.evaluation.tables import brief_table
from nli_jax.files import write_json, write_text
from nli_jax.inference.model import Model, load_model
from nli_jax.losses import LOSSES
from nli_jax.models import build_model
from nli_jax.training.checkpoints import Checkpoints
from nli_jax.training.config import check_config
from nli_jax.training.state import TrainState, build_optimizer, initial_variables
from nli_jax.training.step import AXIS, Devices, Losses, make_step
from nli_jax.training.validation import Validator


def train(config: ConfigDict, workdir: str | Path) -> dict[str, Scores]:
    """Trains up to `config.num_steps`, from the workdir's newest checkpoint if it has one.

    Returns:
        The final errors by method, which are also printed and written to `results.json`.
    """
    workdir, config = Path(workdir), copy.deepcopy(config)
    check_config(config)
    start_from = load_model(config.init_from) if config.init_from else None
    if start_from:
        config.model = dict(start_from.settings)
    network = build_model(config.model, AXIS, config.freeze_encoder)
    watched = config.watch_mit and mit_benchmark(Path(config.watch_mit), "train")
    builders = open_data(config.data)
    devices = Devices()
    if config.batch_size % devices.count:
        raise InputError(
            f"batch_size {config.batch_size} cannot be shared among {devices.count} devices: "
            f"pass --config.batch_size={math.lcm(config.batch_size, devices.count)}"
        )

    compose = COMPOSITIONS[config.data.compose]
    cropper = Cropper(
        builders, config.data.crop, config.data.paints * (config.data.compose == "photo")
    )
    held_out = held_out_batches(builders, cropper, config.batch_size, config.eval_examples)
    validator = held_out and Validator(network, compose, devices, held_out, config.batch_size)
    optimizer = build_optimizer(config.optimizer, config.num_steps, config.freeze_encoder)
    train_step = devices.spread(
        make_step(network, optimizer, LOSSES[config.loss], compose), donate=True
    )
    variables = start_from.variables if start_from else initial_variables(network, config.seed)
    # Through the host, so that donating the state cannot free the weights of a cached model.
    state = devices.replicate(
        jax.device_get(TrainState(variables, jax.jit(optimizer.init)(variables["params"])))
    )

    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(workdir, config)))
        start, state = checkpoints.resume(state)
        board = stack.enter_context(SummaryWriter(str(workdir), purge_step=start + 1))

        def evaluate(step: int) -> dict[str, Scores]:
            results: dict[str, Scores] = {}
            if validator:
                results, sheet = validator(state.variables)
                board.add_image("held out", sheet, step, dataformats="HWC")
            if watched:
                model = Model(config.model.to_dict(), jax.device_get(state.variables))
                method = {"": model_method(model, own_outputs=False)}
                results["model on MIT train"] = run_methods(watched, method, False)[0].scores()[""]
            _log_scores(board, results, step)
            if results:
                tqdm.write(f"Held-out errors at step {step}:\n{brief_table(results).markdown()}")
            return results

        batches = training_batches(
            builders, config.data.weights, cropper, config.batch_size, config.seed, start
        )
        steps = range(start + 1, config.num_steps + 1)
        bar = stack.enter_context(
            tqdm(
                desc="Training", total=config.num_steps, initial=start, unit="step", smoothing=0.02
            )
        )
        nothing = devices.replicate(Losses.empty())
        running = nothing
        for step, batch in zip(steps, batches, strict=False):
            previous = running
            state, running = train_step(state, running, devices.share(batch))
            # At most one step waits behind the one that is running; each holds a batch.
            jax.block_until_ready(previous)
            bar.update()
            saving = step % config.checkpoint_every == 0 or step == config.num_steps
            if saving or step % config.log_every == 0:
                losses = {name: float(value) for name, value in running.compute().items()}
                if not math.isfinite(losses["total"]):
                    raise InputError(
                        f"the loss is not finite by step {step}: lower optimizer.learning_rate"
                    )
                for name, value in losses.items():
                    board.add_scalar(f"loss/{name}", value, step)
                bar.set_postfix(loss=f"{losses['total']:.4f}", refresh=False)
                running = nothing
            if saving:
                checkpoints.save(step, state)
            if step % config.eval_every == 0 and step < config.num_steps:
                evaluate(step)
        bar.close()
        results = evaluate(max(start, config.num_steps))
    write_json(workdir / "results.json", results)
    write_text(workdir / "results.md", brief_table(results).markdown())
    return results


def open_data(data: ConfigDict) -> list[Builder]:
    changes = {key: data[key] for key in ("size", "views", "objects", "test_views")}
    try:
        return [
            sets.prepare(name, data.dir, data.manual_dir, data.envmaps, **changes)
            for name in data.sets
        ]
    except MissingData as error:
        raise InputError(
            f"{error} Then name that directory with --config.data.manual_dir=DIR. "
            "To train now, with no download, use --config=configs/quickstart.py."
        ) from None


def _log_scores(board: Any, results: dict[str, Scores], step: int) -> None:
    for method, scores in results.items():
        for layer, errors in scores.items():
            for name, value in errors.items():
                board.add_scalar(f"{method.replace(' ', '_')}/{layer}_{name}", value, step)
