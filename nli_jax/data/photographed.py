"""The data sets of real photographs: MIT and GenMIT."""

import abc
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from nli_jax.data import mit
from nli_jax.data.builder import Builder, tensor
from nli_jax.data.shards import record_writer

_LAYERS = {
    "image": "Linear RGB, with no highlights.",
    "albedo": "Linear RGB, at a scale of its own.",
    "shading": "Linear and grey, at a scale of its own.",
}


class PhotographedBuilder(Builder, skip_registration=True):
    """16-bit linear images of MIT's objects, at their own sizes."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = f"The manual directory must hold the data. {mit.INSTRUCTIONS}"
    SPLITS: ClassVar[tuple[str, ...]]
    IMAGES: ClassVar[dict[str, str]]

    @abc.abstractmethod
    def _photographs(self, folder: Path) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
        """The name of each photograph of an object, with its IMAGES and its mask, in 0..1."""

    def _info(self) -> Any:
        images = {
            name: tensor((None, None, 3), np.uint16, doc) for name, doc in self.IMAGES.items()
        }
        others = {
            "mask": tensor((None, None), np.uint16, "0 or 65535."),
            "object": tfds.features.Text(),
            "light": tfds.features.Text(),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=type(self).__doc__,
            features=tfds.features.FeaturesDict(images | others),
            homepage="https://www.cs.toronto.edu/~rgrosse/intrinsic/",
        )

    def _write_shards(
        self, manual_dir: Path, settings: Any
    ) -> dict[str, list[tuple[epath.Path, int]]]:
        shards = {}
        for split in self.SPLITS:
            path, count = self.data_path / split, 0
            folders = mit.find_objects(manual_dir, split)
            with record_writer(path) as write:
                for folder in folders:
                    for light, images in self._photographs(folder):
                        if count == settings.max_examples_per_split:
                            break
                        record = {
                            k: np.rint(v * 65535).astype(np.uint16) for k, v in images.items()
                        }
                        write(
                            self.info.features.serialize_example(
                                {**record, "object": folder.name, "light": light}
                            )
                        )
                        count += 1
            shards[split] = [(path, count)]
        return shards


class MitIntrinsics(PhotographedBuilder, skip_registration=True):
    """The MIT Intrinsic Images (Grosse et al., 2009) in Barron's split. Research use only."""

    SPLITS = ("train", "test")
    IMAGES = _LAYERS | {
        "original": "The image with its highlights.",
        "specular": "Those highlights.",
    }

    def _photographs(self, folder: Path) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
        images = {
            "image": mit.read_image(folder, "diffuse"),
            "original": mit.read_image(folder, "original"),
        }
        yield "diffuse", images | mit.read_truth(folder)._asdict()


class Genmit(PhotographedBuilder, skip_registration=True):
    """MIT's training objects under eleven lights, with derived shading. Research use only."""

    SPLITS = ("train",)
    IMAGES = _LAYERS

    def _photographs(self, folder: Path) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
        truth = mit.read_truth(folder)
        for light in mit.LIGHTS:
            image = mit.read_image(folder, light)
            shading = mit.derived_shading(image, truth)
            yield (
                light,
                {"image": image, "albedo": truth.albedo, "shading": shading, "mask": truth.mask},
            )
