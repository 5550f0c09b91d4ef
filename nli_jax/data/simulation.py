"""Derives judgements from true albedo, and writes them in IIW's format."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import ndimage, spatial
from tqdm import tqdm

from nli_jax.data import iiw, mit
from nli_jax.data.chances import Chances
from nli_jax.data.dice import Dice
from nli_jax.data.restaging import restaged
from nli_jax.data.sets import open_rendered
from nli_jax.errors import InputError
from nli_jax.files import atomic, write_json
from nli_jax.imaging.resampling import fitted, resize, resize_object
from nli_jax.imaging.sheet import panel, white
from nli_jax.judgements import DARKER, DELTA, judge
from nli_jax.rendering.paints import random_paint
from nli_jax.rendering.tracer import Render

MIT_SIZE = 160
_SPACING = 0.07
"""The least distance between points, as a share of the longer side."""


class Scene(NamedTuple):
    """A linear image and its true albedo, which is known where `known` is 1."""

    image: np.ndarray
    albedo: np.ndarray
    known: np.ndarray
    subject: str


Scenes = Sequence[Callable[[], Scene]]


def rendered_scenes(data: Path, split: str, repeats: int = 1) -> Scenes:
    """A built set's records, each time with a paint, a mix of lights and a finish of its own."""
    _, records = open_rendered(data, split)

    @jax.jit
    def compose(render: Render, paint: np.ndarray, seed: np.uint32) -> tuple[jax.Array, jax.Array]:
        scene = restaged(Dice(seed, render.mask.shape), render, paint, Chances())
        return scene.image().transpose(1, 2, 0), scene.albedo.transpose(1, 2, 0)

    def read(index: int) -> Scene:
        record, rng = (
            records[index % len(records)],
            np.random.default_rng([index, split == "test", 1]),
        )
        render = Render(*(record[name].astype(np.float32) for name in Render._fields))
        paint = random_paint(rng, len(render.mask)).astype(np.float32)
        image, albedo = jax.device_get(compose(render, paint, rng.integers(2**32, dtype=np.uint32)))
        return Scene(image, albedo, render.coverage == 1, record["object"].decode())

    return [functools.partial(read, index) for index in range(repeats * len(records))]


def mit_scenes(data: Path, split: str) -> Scenes:
    """Each object under each light that the download has, at the renders' size."""

    def read(folder: Path, light: str) -> Scene:
        truth, image = mit.read_truth(folder), mit.read_image(folder, light)
        shape = fitted(truth.mask.shape, MIT_SIZE)
        albedo = resize_object(truth.albedo, truth.mask, shape)
        return Scene(resize(image, shape), albedo, resize(truth.mask, shape) > 0.99, folder.name)

    folders = mit.find_objects(data, split)
    files = (folder / f"{light}.png" for light in mit.LIGHTS for folder in folders)
    return [functools.partial(read, file.parent, file.stem) for file in files if file.exists()]


def simulate(train: Scenes, test: Scenes, output: Path) -> int:
    """Writes `output/data/<id>.png` and `.json`, and gives their number.

    The ids are such that IIW's split puts exactly the `test` scenes in its test set.
    """
    between = iiw.TEST_EVERY - 1
    groups = min(len(test), len(train) // between)
    if not groups:
        raise InputError(f"it takes at least {between} training pictures and one test picture")
    if (output / "data").exists():
        raise InputError(f"{output / 'data'} exists already: remove it, or choose another output")
    scenes = [x for i in range(groups) for x in (test[i], *train[between * i : between * (i + 1)])]
    with atomic(output / "data") as folder:
        for index, read in enumerate(tqdm(scenes, "Simulating", unit="picture", disable=None)):
            scene, path = read(), folder / f"{10**7 + index}.json"
            image = scene.image / white(scene.image, scene.known.astype(np.float32))
            write_json(path, _judgements(np.random.default_rng(index), scene, image))
            panel(image, np.ones(scene.known.shape)).convert("RGB").save(path.with_suffix(".png"))
    return len(scenes)


def _judgements(rng: np.random.Generator, scene: Scene, image: np.ndarray) -> dict[str, Any]:
    """As in IIW, points are spread evenly, avoid edges and darkness, and meet their neighbours."""
    lightness = np.log(np.maximum(scene.albedo.mean(axis=-1), 1e-4))
    flat = ndimage.maximum_filter(lightness, 3) - ndimage.minimum_filter(lightness, 3) < 0.15
    usable = ndimage.binary_erosion(scene.known) & flat & (image.mean(axis=-1) > 0.005)
    points = np.zeros((0, 2), int)
    for candidate in rng.permutation(np.argwhere(usable))[:1000]:
        if (np.hypot(*(points - candidate).T) > _SPACING * max(usable.shape)).all():
            points = np.vstack([points, candidate])
    triangles = spatial.Delaunay(points, qhull_options="QJ").simplices if len(points) > 3 else []
    edges = sorted(
        {(min(t[i], t[i - 1]), max(t[i], t[i - 1])) for t in triangles for i in range(3)}
    )

    def comparison(first: int, second: int) -> dict[str, Any]:
        ratio = np.array(lightness[*points[first]] - lightness[*points[second]])
        # Sure, except near the threshold between equal and not.
        confidence = min(1.0, 0.2 + 10 * abs(abs(float(ratio)) - np.log(1 + DELTA)))
        pair = {"point1": int(first), "point2": int(second)}
        return pair | {"darker": DARKER[int(judge(ratio))], "darker_score": round(confidence, 3)}

    return {
        "simulated": scene.subject,
        "intrinsic_points": [
            {"id": index, "x": x, "y": y, "opaque": True}
            for index, (y, x) in enumerate(((points + 0.5) / usable.shape).tolist())
        ],
        "intrinsic_comparisons": [comparison(*edge) for edge in edges],
    }
