"""The six experiments of Shi et al. (2017). Each trains what is missing, and gives a report."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from nli_jax.errors import InputError
from nli_jax.evaluation import benchmarks, published
from nli_jax.evaluation.evaluate import evaluate, run_methods
from nli_jax.evaluation.methods import BASELINES, Method, trained
from nli_jax.evaluation.report import Report
from nli_jax.evaluation.results import Estimate, Results
from nli_jax.evaluation.scores import NOTHING
from nli_jax.evaluation.tables import Table, extent, layer_tables, quote
from nli_jax.experiments.runs import Runs
from nli_jax.imaging.layers import LAYER_NAMES
from nli_jax.models.mirror_link import VARIANTS
from nli_jax.training.devices import is_leader
from nli_jax.training.loop import open_data

_RETINEX = {name: BASELINES[name] for name in ("grey Retinex", "colour Retinex")}


def run_experiment(config: ConfigDict, workdir: Path) -> Report:
    """Writes the report to `<workdir>/tables/<experiment>/`."""
    name = config.experiment.name
    if name not in _EXPERIMENTS:
        raise InputError(f"unknown experiment {name!r}: use one of {', '.join(_EXPERIMENTS)}")
    report = _EXPERIMENTS[name](config, Runs(config, workdir))
    if is_leader():
        report.write(workdir / "tables" / name)
    return report


def _test_set(config: ConfigDict) -> benchmarks.Benchmark:
    return benchmarks.rendered_benchmark(Path(open_data(config.data)[0].data_dir))


def _load(runs: Mapping[str, Path]) -> dict[str, Method]:
    return {name: trained(workdir) for name, workdir in runs.items()}


def _table1(config: ConfigDict, runs: Runs) -> Report:
    test = _test_set(config)
    seeds = {
        f"Mirror-Link{f', seed {seed}' * bool(seed)}": runs.mirror_link(seed=seed)
        for seed in range(config.experiment.seeds)
    }
    results, plates = run_methods(test, _load(seeds | {"DI*": runs.direct_intrinsics()}) | _RETINEX)
    spread = {}
    if len(seeds) > 1:
        rows = [row for name, row in results.estimates().items() if name in seeds]
        spread["standard deviation between seeds"] = {
            key: Estimate(float(np.std([row[key].value for row in rows], ddof=1)))
            for key in rows[0]
        }
    tables = layer_tables("Table 1", results, test.quoted, test.quoted_from, spread)
    return Report(f"Table 1: {test.title}", results, tables, plates)


def _table2(config: ConfigDict, runs: Runs) -> Report:
    if not config.experiment.mit:
        raise InputError("table 2 needs MIT's folder: pass --config.experiment.mit=DIR")
    test = benchmarks.mit_benchmark(Path(config.experiment.mit).expanduser())
    models = {"Mirror-Link": runs.mirror_link(), "Mirror-Link, fine-tuned": runs.genmit_tuned()}
    return evaluate(dataclasses.replace(test, title="Table 2"), _load(models) | _RETINEX)


def _table3(config: ConfigDict, runs: Runs) -> Report:
    test, categories = _test_set(config), config.experiment.categories
    models = {"all": runs.mirror_link()} | {name: runs.mirror_link(name) for name in categories}
    results, plates = run_methods(test, _load(models))
    parts = {"all": results} | {name: results.within(name) for name in categories}
    tables = _category_tables("Table 3", parts, published.ACROSS_CATEGORIES)
    return Report(f"Table 3: {test.title}", results, tables, plates)


def _table4(config: ConfigDict, runs: Runs) -> Report:
    test, categories = _test_set(config), config.experiment.categories
    if len(categories) % 2:
        raise InputError("table 4 takes experiment.categories in pairs, so their number is even")
    models = {}
    for index, name in enumerate(categories):
        other = categories[index ^ 1]
        models[name] = runs.mirror_link(name)
        models[f"{name}, then {other}"] = runs.decoder_tuned(name, other)
    results, plates = run_methods(test, _load(models))
    theirs = {**published.ACROSS_CATEGORIES, **published.DECODER_TUNED}
    tables = _category_tables(
        "Table 4", {name: results.within(name) for name in categories}, theirs
    )
    return Report(f"Table 4: {test.title}", results, tables, plates)


def _ablations(config: ConfigDict, runs: Runs) -> Report:
    test = dataclasses.replace(
        _test_set(config),
        title="Ablations",
        quoted=published.ABLATIONS,
        quoted_from="the supplement's table 1. They are of its own renders of ShapeNet.",
    )
    return evaluate(test, _load({name: runs.mirror_link(variant=name) for name in VARIANTS}))


def _scene(config: ConfigDict, runs: Runs) -> Report:
    models = {"Mirror-Link": runs.mirror_link(), "DI*": runs.direct_intrinsics()}
    report = evaluate(benchmarks.scene_benchmark(config.model.size), _load(models) | _RETINEX)
    subjects = dict.fromkeys(image.category for image in report.results.images)
    each = _category_tables("Each object", {s: report.results.within(s) for s in subjects}, {})
    each = [dataclasses.replace(table, corner="method") for table in each]
    return dataclasses.replace(report, tables=[*report.tables, *each])


def _category_tables(
    title: str, parts: Mapping[str, Results], quoted: published.Rows
) -> list[Table]:
    """For each layer, each method's DSSIM on each part of the test set."""
    rows: dict[str, dict[str, Estimate]] = {}
    for part, results in parts.items():
        for method, row in results.estimates().items():
            cells = {f"{x}/{part}": row[f"{x}/dssim"] for x in LAYER_NAMES if row}
            rows.setdefault(method, {}).update(cells)
    theirs = quote({name: quoted[name] for name in rows if name in quoted and name != NOTHING})
    note = "; ".join(f"{part}: {extent(results)}" for part, results in parts.items()) + "."
    note += " Quoted rows are the paper's, on its own renders of ShapeNet." * bool(theirs)
    return [
        Table(
            f"{title}: {layer} DSSIM",
            {f"{layer}/{part}": f"on {part}" for part in parts},
            rows | theirs,
            f"Tested on {note}",
            "trained on",
        )
        for layer in LAYER_NAMES
    ]


_EXPERIMENTS: dict[str, Callable[[ConfigDict, Runs], Report]] = {
    "table1": _table1,
    "table2": _table2,
    "table3": _table3,
    "table4": _table4,
    "ablations": _ablations,
    "scene": _scene,
}
