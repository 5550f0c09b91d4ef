"""The MIT benchmark."""

from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np

from nli_jax.data import mit
from nli_jax.evaluation.scores import Scores, do_nothing, nest, score
from nli_jax.imaging.layers import Layers
from nli_jax.inference.model import DEFAULT, load_model

Method = Callable[[np.ndarray, np.ndarray], Layers]
"""From a linear image and its mask to layers of the same size."""


def score_mit(method: Method, objects: Sequence[Path]) -> Scores:
    """Mean errors: albedo and shading from `diffuse.png`, and specular from `original.png`."""
    rows = []
    for folder in objects:
        truth = mit.read_truth(folder)
        matte, glossy = (
            method(mit.read_image(folder, name), truth.mask) for name in ("diffuse", "original")
        )
        rows.append(jax.jit(score)(matte._replace(specular=glossy.specular), truth))
    return nest({column: np.mean([row[column] for row in rows]) for column in rows[0]})


def evaluate_mit(data: Path, models: Sequence[str], split: str = "test") -> dict[str, Scores]:
    """Scores the default model as `decompose` returns it, and any other on its own outputs."""
    objects = mit.find_objects(data, split)
    methods: dict[str, Method] = {}
    for name in models:
        model = load_model(name)
        methods[name] = model.decompose if name == DEFAULT else model.predict
    methods["do nothing"] = lambda image, mask: do_nothing(image)
    return {name: score_mit(method, objects) for name, method in methods.items()}
