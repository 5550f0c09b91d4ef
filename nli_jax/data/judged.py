"""The data sets of photographs with judgements of lightness, and their examples."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds
from etils import epath
from tqdm import tqdm

from nli_jax.data import iiw
from nli_jax.data.builder import Builder, MissingData, tensor
from nli_jax.data.catalogue import stable_hash
from nli_jax.data.shards import record_writer
from nli_jax.errors import InputError
from nli_jax.imaging.colour import SRGB_TRANSFER, encode_transfer
from nli_jax.imaging.layers import Array
from nli_jax.imaging.reading import read_picture
from nli_jax.judgements import Pairs

_PAIRS = 256


class Iiw(Builder, skip_registration=True):
    """Intrinsic Images in the Wild (Bell et al., 2014) in the split of Narihira et al. (2015)."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = f"The manual directory must hold the data. {iiw.INSTRUCTIONS}"

    def _info(self) -> Any:
        features = {
            "id": tfds.features.Text(),
            "image": tensor((None, None, 3), np.uint8, "sRGB."),
            "points": tensor((None, 2, 2), np.float64, "Each pair's (x, y), as fractions."),
            "order": tensor((None,), np.int8, "1 if the first is lighter, -1 if darker, else 0."),
            "weight": tensor((None,), np.float64, "The confidence; above 0."),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=type(self).__doc__,
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(),
        )

    def _sources(self, manual_dir: Path) -> tuple[dict[str, list[Path]], str]:
        splits = iiw.find_photographs(manual_dir)
        if not splits["test"]:
            raise MissingData(f"{manual_dir} has no judgements. {self.instructions()}")
        if bool(iiw.read_judged(splits["test"][0]).subject) != self.SYNTHETIC:
            kind, name = ("real", "iiw") if self.SYNTHETIC else ("simulated", "iiw_simulated")
            raise InputError(f"the judgements in {manual_dir} are {kind}: their data set is {name}")
        files = [p.with_suffix(s) for x in splits.values() for p in x for s in (".png", ".json")]
        return splits, f"{stable_hash([(p.name, p.stat().st_size) for p in files]):016x}"

    def _check_sources(self, manual_dir: Path) -> None:
        if self._sources(manual_dir)[1] != self.info.metadata["sources"]:
            raise InputError(
                f"{self.data_dir} was built from other files: "
                "remove it, or choose another data directory"
            )

    def _write_shards(
        self, manual_dir: Path, settings: Any
    ) -> dict[str, list[tuple[epath.Path, int]]]:
        splits, self.info.metadata["sources"] = self._sources(manual_dir)
        shards = {}
        for split, photographs in splits.items():
            kept = photographs[: settings.max_examples_per_split]
            with record_writer(self.data_path / split) as write:
                for path in tqdm(kept, split, unit="photograph", disable=None):
                    image = encode_transfer(read_picture(path).rgb, SRGB_TRANSFER, np.uint8)
                    record = {
                        "id": path.stem,
                        "image": image,
                        **iiw.read_judged(path).pairs._asdict(),
                    }
                    write(self.info.features.serialize_example(record))
            shards[split] = [(self.data_path / split, len(kept))]
        return {split: files for split, files in shards.items() if splits[split]}


class IiwSimulated(Iiw, skip_registration=True):
    """Judgements that were derived from true albedo, in the format of IIW. No person made them."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = "The manual directory must hold what `nli-jax simulate` wrote."
    SYNTHETIC = True


class JudgedExample(NamedTuple):
    """A crop, [H, W, 3] in 8-bit sRGB, and its pairs, whose points are whole (row, column)s."""

    image: Array
    pairs: Pairs
    seed: Array


class PairCropper:
    """Cuts a square round a random pair, keeps the pairs that are in it, and may mirror it."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __call__(
        self, record: dict[str, Any], rng: np.random.Generator, held_out: bool = False
    ) -> JudgedExample:
        size, image = self._size, record["image"]
        pairs = Pairs(*(record[name] for name in Pairs._fields))
        points = np.stack(pairs.pixels(image.shape), axis=-1)
        image = np.pad(
            image, [(0, max(0, size - n)) for n in image.shape[:2]] + [(0, 0)], "reflect"
        )
        centre = points[rng.integers(len(points))].mean(axis=0) if len(points) else np.zeros(2)
        wanted = centre - size * rng.uniform(0.25, 0.75, 2)
        top, left = np.clip(wanted, 0, np.subtract(image.shape[:2], size)).astype(int)
        image, points = image[top : top + size, left : left + size], points - (top, left)
        if not held_out and rng.random() < 0.5:
            image, points[..., 1] = image[:, ::-1], size - 1 - points[..., 1]
        inside = np.flatnonzero(((points >= 0) & (points < size)).all(axis=(1, 2)))
        kept = rng.permutation(inside)[:_PAIRS]

        def padded(x: np.ndarray, dtype: type) -> np.ndarray:
            padding = [(0, _PAIRS - len(kept))] + [(0, 0)] * (x.ndim - 1)
            return np.pad(x[kept], padding).astype(dtype)

        chosen = (
            padded(points, np.int32),
            padded(pairs.order, np.int8),
            padded(pairs.weight, np.float32),
        )
        return JudgedExample(image, Pairs(*chosen), rng.integers(2**32, dtype=np.uint32))
