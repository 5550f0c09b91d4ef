"""Runs methods over a benchmark."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from tqdm import tqdm

from nli_jax.errors import InputError
from nli_jax.evaluation.benchmarks import Benchmark
from nli_jax.evaluation.gallery import Gallery, Plate, layer_plate
from nli_jax.evaluation.methods import BASELINES, Method
from nli_jax.evaluation.report import Report
from nli_jax.evaluation.results import Results, Tested
from nli_jax.evaluation.scores import COLUMNS, NOTHING, score_image
from nli_jax.evaluation.tables import layer_tables
from nli_jax.imaging.writing import write_image

_RANKED_BY = [COLUMNS.index(f"{layer}/dssim") for layer in ("albedo", "shading")]


def evaluate(benchmark: Benchmark, methods: Mapping[str, Method]) -> Report:
    """The usual tables and pictures. The do-nothing baseline is always among the methods."""
    results, plates = run_methods(benchmark, methods)
    quoted = benchmark.quoted, benchmark.quoted_from
    tables = layer_tables(benchmark.title, results, *quoted) if results.images else []
    return Report(benchmark.title, results, tables, plates)


def run_methods(
    benchmark: Benchmark, methods: Mapping[str, Method], pictures: bool = True
) -> tuple[Results, list[Plate]]:
    """Every method's errors on every image, and pictures of the first method's worst."""
    everything = {**methods, NOTHING: BASELINES[NOTHING]}
    errors: dict[str, list[np.ndarray]] = {method: [] for method in everything}
    images, gallery, first = [], Gallery(), next(iter(everything))
    for index, name in enumerate(tqdm(benchmark.names, "Evaluating", leave=False, disable=None)):
        case = benchmark.read(index)
        if not case.mask.any():
            tqdm.write(f"{name} is left out for every method: its object covers no pixel.")
            continue
        found = {method: run(name, case) for method, run in everything.items()}
        caption, badness = name, None
        if case.truth:
            images.append(Tested(name, case.subject, case.category))
            for method, layers in found.items():
                errors[method].append(score_image(layers, case.truth))
                if not np.isfinite(errors[method][-1]).all():
                    raise InputError(f"{method} gives values that are not finite on {name}")
            badness = float(errors[first][-1][_RANKED_BY].mean())
            caption = f"{name}{f' ({case.subject})' * (case.subject != name)}: DSSIM {badness:.4f}"
        if pictures:
            shown = {method: found[method] for method in methods or everything}
            gallery.offer(badness, functools.partial(layer_plate, caption, case, shown))
    return Results(images, {m: np.array(rows) for m, rows in errors.items()}), gallery.plates()


def write_inputs(benchmark: Benchmark, folder: Path, suffix: str) -> None:
    """The test images, with their masks as alpha, for another program to decompose."""
    for index, name in enumerate(tqdm(benchmark.names, "Writing", leave=False, disable=None)):
        case = benchmark.read(index)
        # Dividing a PNG to fit would change the scale of the specular that comes back.
        image = case.image if suffix == "exr" else np.minimum(case.image, 1)
        write_image(folder / f"{name}.{suffix}", image, case.mask)
