"""The Grain pipeline: records in, batches of examples out.

Example number i depends only on the seed and on i. A run resumes by starting further along, and
its data does not depend on the number of hosts, devices or threads.
"""

import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import grain
import jax
import numpy as np

from nli_jax.data.builder import Builder
from nli_jax.errors import InputError

_THREADS = max(2, min(8, (os.cpu_count() or 1) // 2))
_READING = grain.ReadOptions(_THREADS, prefetch_buffer_size=2 * _THREADS)
_ENDLESS = 1 << 40


class Preparer(Protocol):
    def __call__(
        self, record: dict[str, Any], rng: np.random.Generator, held_out: bool = False
    ) -> Any:
        """A record as a tree of arrays, of the same shapes for every record."""


class Share(NamedTuple):
    """The part of each batch that one host reads."""

    batch_size: int
    host: int = 0
    hosts: int = 1

    def batches(self, example: Callable[[int], Any], first: int, last: int) -> Any:
        size = self.batch_size // self.hosts

        def read(index: int) -> Any:
            step, row = divmod(index, size)
            return example(step * self.batch_size + self.host * size + row)

        examples = grain.MapDataset.range(first * size, last * size).map(read)
        return examples.batch(size).to_iter_dataset(_READING)


def training_batches(
    builders: Sequence[Builder],
    weights: Sequence[float],
    prepare: Preparer,
    share: Share,
    seed: int,
    first_step: int = 0,
) -> Any:
    """An endless iterable of batches, from that of `first_step` on."""
    for builder in builders:
        if "train" not in builder.info.splits:
            raise InputError(
                f"{builder.info.full_name} has no training objects: give it more meshes"
            )
    sources = [
        grain.MapDataset.source(b.as_data_source("train")).shuffle(seed).repeat() for b in builders
    ]
    examples = grain.MapDataset.mix(sources, weights or None).random_map(prepare, seed=seed)
    return share.batches(examples.__getitem__, first_step, _ENDLESS)


def held_out_batches(
    builders: Sequence[Builder], prepare: Preparer, share: Share, limit: int
) -> Any:
    """Up to `limit` test records of the sets that we render, the same in every run; or None.

    The last batch is filled with zeros. Real test photographs are left for `nli-jax evaluate`.
    """
    rendered = [b for b in builders if "test" in b.info.splits and b.SYNTHETIC]
    if not rendered or not limit:
        return None
    records = grain.MapDataset.concatenate(
        [grain.MapDataset.source(b.as_data_source("test")) for b in rendered]
    )
    examples = records.shuffle(0)[:limit].random_map(
        functools.partial(prepare, held_out=True), seed=0
    )

    def example(index: int) -> Any:
        return (
            examples[index] if index < len(examples) else jax.tree.map(np.zeros_like, examples[0])
        )

    return share.batches(example, 0, math.ceil(len(examples) / share.batch_size))
