"""What methods are tested on. A benchmark reads one image at a time."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from nli_jax.data import mit
from nli_jax.errors import InputError
from nli_jax.evaluation import published
from nli_jax.evaluation.scores import with_unit_shading
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.reading import read_input
from nli_jax.imaging.resampling import fitted, resize
from nli_jax.inference.inputs import list_inputs

PHOTO_SIZE = 512
_PROTOCOL = "The paper published no evaluation code, so our protocol is a reconstruction."


class Case(NamedTuple):
    """One test image, linear, with its mask.

    Attributes:
        subject: the object. Its images are not independent, so intervals resample it as one.
        glossy: the photograph that the specular is scored on, if that is not `image`.
        framed: the picture is framed as training's are, so a network sees all of it.
    """

    image: np.ndarray
    mask: np.ndarray
    truth: Layers | None = None
    subject: str = ""
    category: str = ""
    glossy: np.ndarray | None = None
    framed: bool = False


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """`read(i)` gives the case called `names[i]`. `quoted_from` says where `quoted` is from."""

    title: str
    names: Sequence[str]
    read: Callable[[int], Case]
    quoted: published.Rows = dataclasses.field(default_factory=dict)
    quoted_from: str = ""


def mit_benchmark(data: Path, split: str = "test") -> Benchmark:
    """Albedo and shading are scored on `diffuse.png`, and the specular on `original.png`."""
    folders = mit.find_objects(data, split)

    def read(index: int) -> Case:
        folder = folders[index]
        truth = mit.read_truth(folder)
        matte, glossy = (mit.read_image(folder, name) for name in ("diffuse", "original"))
        return Case(matte, truth.mask, truth, folder.name, glossy=glossy)

    return Benchmark(
        f"MIT's {split} objects",
        mit.SPLITS[split],
        read,
        published.MIT if split == "test" else {},
        f"the paper's table 2. {_PROTOCOL}",
    )


def rendered_benchmark(data: Path, split: str = "test") -> Benchmark:
    """The built data set in `data`, with every light on and the background in the picture."""
    from nli_jax.data.augmentation import Example, as_rendered
    from nli_jax.data.sets import open_rendered
    from nli_jax.rendering.tracer import Render

    name, records = open_rendered(data, split)

    @jax.jit
    def compose(render: Render) -> tuple[jax.Array, Layers]:
        sample = as_rendered(Example(jax.tree.map(lambda x: x.astype("f4"), render), None, None))
        return sample.image, with_unit_shading(sample.truth)

    def read(index: int) -> Case:
        record = records[index]
        image, truth = jax.device_get(compose(Render(*(record[k] for k in Render._fields))))
        subject, category = (record[key].decode() for key in ("object", "category"))
        return Case(image, truth.mask, truth, subject, category, framed=True)

    return Benchmark(
        f"{name}, {split} split",
        [f"{index:05}" for index in range(len(records))],
        read,
        published.SHAPENET,
        "the paper's table 1. They are of its own renders of ShapeNet, so only their ratios to "
        f"its do-nothing row compare with ours. {_PROTOCOL}",
    )


def scene_benchmark(size: int = 256) -> Benchmark:
    """Objects on a kitchen table, which hide and light each other. It renders as it goes."""
    from nli_jax.rendering import kitchen

    shots = [(subject, view) for subject in kitchen.SUBJECTS for view in range(kitchen.VIEWS)]

    def read(index: int) -> Case:
        subject, view = shots[index]
        image, truth = kitchen.photograph(subject, view, size)
        truth = jax.device_get(with_unit_shading(truth))
        return Case(image, truth.mask, truth, subject, subject, framed=True)

    return Benchmark(
        f"Objects inside a scene, at {size}x{size}",
        [f"{subject.replace(' ', '_')}_{view}" for subject, view in shots],
        read,
        published.KITCHEN,
        "the supplement's tables 2 and 3. They are of another scene, and do not compare with ours.",
    )


def photo_benchmark(data: Path, mask: Path | None = None) -> Benchmark:
    """Photographs with no truth, shrunk to PHOTO_SIZE."""
    if not data.exists():
        raise InputError(f"{data} does not exist")
    inputs = list_inputs([data], mask, videos=False)

    def read(index: int) -> Case:
        image, cover = read_input(inputs[index].path, inputs[index].mask(), None)
        shape = fitted(cover.shape, PHOTO_SIZE)
        return Case(resize(image, shape), resize(cover, shape))

    return Benchmark("Photographs", [each.name for each in inputs], read)
