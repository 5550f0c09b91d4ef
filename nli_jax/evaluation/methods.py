"""What can be tested: models, baselines, and folders of another program's outputs."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from nli_jax.errors import InputError
from nli_jax.evaluation.benchmarks import Case
from nli_jax.evaluation.outputs import Outputs
from nli_jax.evaluation.retinex import retinex
from nli_jax.evaluation.scores import NOTHING, do_nothing
from nli_jax.imaging.layers import Layers
from nli_jax.inference.model import DEFAULT, Model, load_model

Method = Callable[[str, Case], Layers]
"""From a case and its name to layers of its size."""

BASELINES: dict[str, Method] = {
    "grey Retinex": lambda _, case: retinex(case.image, case.mask, colour=False),
    "colour Retinex": lambda _, case: retinex(case.image, case.mask, colour=True),
    NOTHING: lambda _, case: do_nothing(case.image),
}


def model_method(model: Model, own_outputs: bool) -> Method:
    """Scores the network's own outputs, as the paper does, or what `decompose` returns."""

    def method(_: str, case: Case) -> Layers:
        run = functools.partial(model.predict, crop=not case.framed)
        run = run if own_outputs else model.decompose  # type: ignore[assignment]
        layers = run(case.image, case.mask)
        if case.glossy is None:
            return layers
        return layers._replace(specular=run(case.glossy, case.mask).specular)

    return method


def trained(path: str | Path) -> Method:
    """The default model as users get it; any other on its own outputs."""
    return model_method(load_model(path), own_outputs=path != DEFAULT)


def labelled(kind: str, given: Sequence[str], taken: Sequence[str] = ()) -> dict[str, str]:
    """Paths by their rows' names, from arguments that are each PATH or NAME=PATH."""
    paths: dict[str, str] = {}
    for argument in dict.fromkeys(given):
        name, _, path = argument.partition("=")
        if not (name and path) or Path(argument).exists():
            name = path = argument
        if name in (*paths, *taken, *BASELINES):
            raise InputError(f"two rows would be called {name!r}: name the {kind} as NAME={path}")
        paths[name] = path
    return paths


def gather_methods(
    names: Sequence[str],
    models: Sequence[str] = (),
    baselines: Sequence[str] = (),
    outputs: Sequence[str] = (),
    linear_outputs: Sequence[str] = (),
) -> dict[str, Method]:
    """Methods by row, for the cases called `names`; the default model if none is given."""
    if not (models or baselines or outputs or linear_outputs):
        models = [DEFAULT]
    methods = {name: trained(path) for name, path in labelled("model", models).items()}
    for folders, linear in ((outputs, None), (linear_outputs, True)):
        for name, path in labelled("folder", folders, list(methods)).items():
            methods[name] = Outputs(Path(path), names, linear)
    return methods | {name: BASELINES[name] for name in baselines}
