"""Scores reflectance against judgements of pairs of points: WHDR and the error rate."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from nli_jax.data import iiw
from nli_jax.errors import InputError
from nli_jax.evaluation import published
from nli_jax.evaluation.benchmarks import Case
from nli_jax.evaluation.gallery import Gallery, Plate, data_uri
from nli_jax.evaluation.methods import BASELINES, Method, labelled, model_method
from nli_jax.evaluation.outputs import MissingOutputs, Outputs
from nli_jax.evaluation.report import Report
from nli_jax.evaluation.results import Estimate, Results, Tested
from nli_jax.evaluation.scores import NOTHING, do_nothing
from nli_jax.evaluation.tables import Table, quote
from nli_jax.imaging.marks import RIGHT, WRONG, grey_panel, mark_pairs
from nli_jax.imaging.reading import read_picture
from nli_jax.imaging.resampling import fitted, resize
from nli_jax.imaging.sheet import panel
from nli_jax.inference.lightness import lightness_map
from nli_jax.inference.model import DEFAULT, load_model
from nli_jax.judgements import DELTA, Pairs, disagreement, judge

INTENSITY, ALL_EQUAL = "plain intensity", "all equal"
WHDR, ERROR_RATE, TUNED_WHDR, TUNED_ERROR_RATE = COLUMNS = published.LIGHTNESS_COLUMNS
BEST_DELTA = "albedo/best_delta"
DELTAS = np.union1d(np.round(np.geomspace(0.01, 20, 120), 3), [DELTA])
_HEADINGS = {
    WHDR: "WHDR",
    ERROR_RATE: "error rate",
    BEST_DELTA: "best delta",
    TUNED_WHDR: "WHDR there",
    TUNED_ERROR_RATE: "error rate there",
}
_LEGEND = (
    "The worst cases of the first method come first. An arrow points to the lighter paint. A line "
    "is red where the method, at its best delta, disagrees with the judgement."
)


def evaluate_iiw(
    data: Path,
    models: Sequence[str] = (),
    baselines: Sequence[str] = (),
    outputs: Sequence[str] = (),
    linear_outputs: Sequence[str] = (),
    split: str = "test",
    tune_on: int | None = None,
) -> Report:
    """Each method's delta is chosen on `tune_on` training photographs, or on all of them."""
    splits = iiw.find_photographs(data)
    if not splits[split]:
        raise InputError(f"{data} has no {split} photographs with judgements. {iiw.INSTRUCTIONS}")
    tested, training = splits[split], splits["train"]
    training = training[:: max(1, len(training) // (tune_on or len(training) or 1))][:tune_on]
    if not (models or baselines or outputs or linear_outputs):
        models = [DEFAULT]
    fixed = {name: BASELINES[name] for name in baselines} | {
        INTENSITY: BASELINES[NOTHING],
        ALL_EQUAL: lambda _, case: do_nothing(np.ones_like(case.image)),
    }
    methods = {name: _model(path) for name, path in labelled("model", models, [*fixed]).items()}
    tunable = methods | fixed
    for folders, linear in ((outputs, None), (linear_outputs, True)):
        for name, path in labelled("folder", folders, [*methods, *fixed]).items():
            read = functools.partial(Outputs, Path(path), linear=linear, required=["albedo"])
            methods[name] = read([each.stem for each in tested])
            try:
                tunable[name] = read([each.stem for each in training])
            except MissingOutputs as error:  # Most folders hold the test photographs alone.
                if error.found:
                    raise
    deltas = _best_deltas(training, tunable)
    results, plates = _test(tested, methods | fixed, deltas)
    simulated = bool(iiw.read_judged(tested[0]).subject)
    title = f"{'Simulated' if simulated else 'IIW'} judgements, {split} split"
    return Report(title, results, [_table(title, results, deltas, simulated)], plates, _LEGEND)


def _model(path: str) -> Method:
    model = load_model(path, any_kind=True)
    if model.gives_layers:
        return model_method(model, own_outputs=path != DEFAULT)
    return lambda _, case: do_nothing(lightness_map(model, case.image, case.mask)[..., None])


def _run(path: Path, methods: Mapping[str, Method]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    image = read_picture(path).rgb
    case = Case(image, np.ones(image.shape[:2], np.float32), framed=True)
    return image, {name: method(path.stem, case).albedo for name, method in methods.items()}


def _best_deltas(photographs: Sequence[Path], methods: Mapping[str, Method]) -> dict[str, float]:
    totals: dict[str, np.ndarray] = {}
    for path in tqdm(photographs, "Choosing delta", leave=False, disable=None):
        pairs = iiw.read_judged(path).pairs
        for name, albedo in _run(path, methods)[1].items() if len(pairs.order) else ():
            errors = disagreement(pairs.log_ratios(albedo), *pairs[1:], DELTAS[:, None])
            totals[name] = totals.get(name, 0) + errors
    return {name: float(DELTAS[total.argmin()]) for name, total in totals.items()}


def _test(
    photographs: Sequence[Path], methods: Mapping[str, Method], deltas: Mapping[str, float]
) -> tuple[Results, list[Plate]]:
    errors: dict[str, list[list[float]]] = {name: [] for name in methods}
    images, gallery = [], Gallery()
    for path in tqdm(photographs, "Evaluating", leave=False, disable=None):
        pairs, subject = iiw.read_judged(path)
        if not len(pairs.order):
            continue
        image, albedos = _run(path, methods)
        images.append(Tested(path.stem, subject or path.stem, ""))
        for name, albedo in albedos.items():
            errors[name].append(
                [
                    disagreement(pairs.log_ratios(albedo), pairs.order, weight, delta)
                    for delta in [DELTA, *([deltas[name]] if name in deltas else [])]
                    for weight in (pairs.weight, pairs.weight > 0)
                ]
            )
        badness = next(iter(errors.values()))[-1][-2]  # WHDR at the best delta that it has.
        caption = f"{path.stem}: WHDR {100 * badness:.1f}%"
        gallery.offer(badness, functools.partial(_plate, caption, image, pairs, albedos, deltas))
    if not images:
        raise InputError(f"no photograph in {photographs[0].parent} has a judgement that counts")
    results = Results(images, {name: np.array(rows) for name, rows in errors.items()}, COLUMNS)
    return results, gallery.plates()


def _table(title: str, results: Results, deltas: Mapping[str, float], simulated: bool) -> Table:
    rows = {}
    for name, row in results.estimates().items():
        rows[name] = {
            key: Estimate(100 * x.value, x.interval and (100 * x.interval[0], 100 * x.interval[1]))
            for key, x in row.items()
        }
        if name in deltas and name != ALL_EQUAL:
            rows[name][BEST_DELTA] = Estimate(100 * deltas[name])
    note = (
        f"Percentages, over {len(results.images)} pictures; lower is better. The first two columns "
        "are at a delta of 10%, and the best delta is chosen on the training pictures. Quoted rows "
        "are from Narihira et al.'s poster, on IIW's test split."
    )
    note += " No person made the judgements here, so those rows do not compare." * simulated
    return Table(title, _HEADINGS, rows | quote(published.IIW), note, digits=1)


def _plate(
    caption: str,
    image: np.ndarray,
    pairs: Pairs,
    albedos: Mapping[str, np.ndarray],
    deltas: Mapping[str, float],
) -> Plate:
    shape = fitted(tuple(2 * n for n in image.shape[:2]), 352)
    photograph = panel(resize(image, shape), np.ones(shape))
    columns = {"judgements": mark_pairs(photograph, *pairs[:2], [RIGHT] * len(pairs.order))}
    for name, albedo in albedos.items():
        if name != ALL_EQUAL:
            order = judge(pairs.log_ratios(albedo), deltas.get(name, DELTA))
            colours = [RIGHT if right else WRONG for right in order == pairs.order]
            grey = grey_panel(resize(albedo.mean(axis=-1), shape))
            columns[f"{name} "] = mark_pairs(grey, pairs.points, order, colours)
    return Plate(caption, {"": {name: data_uri(picture) for name, picture in columns.items()}})
