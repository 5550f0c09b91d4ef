"""Keeps examples on the devices, and cuts each batch from them there.

An accelerator trains the compact network on many more samples a second than Python can read.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from tqdm import tqdm

from nli_jax.data.augmentation import Example
from nli_jax.errors import InputError

_MEMORY_SHARE = 0.7


class Resident:
    """The first `count` examples of some batches, on every device of the mesh.

    They may be larger than the crops that will be cut from them. Every host gives the same ones.
    """

    def __init__(self, batches: Iterable[Example], count: int, mesh: Mesh) -> None:
        self._mesh, stream = mesh, iter(batches)
        first = next(stream)
        size = min(len(first.seed), count)
        _refuse_too_many(count, sum(x[0].nbytes for x in jax.tree.leaves(first)))

        @functools.partial(jax.jit, out_shardings=NamedSharding(mesh, P()))
        def empty() -> Example:
            return jax.tree.map(lambda x: jnp.zeros((count, *x.shape[1:]), x.dtype), first)

        @functools.partial(jax.jit, donate_argnums=0)
        def put(held: Example, batch: Example, start: int) -> Example:
            # The last batch may hang over the end, and is then moved back.
            write = functools.partial(
                jax.lax.dynamic_update_slice_in_dim, start_index=start, axis=0
            )
            return jax.tree.map(lambda whole, part: write(whole, part[:size]), held, batch)

        self._held, stream = empty(), itertools.chain([first], stream)
        for start in tqdm(range(0, count, size), "Loading", unit="batch", leave=False):
            self._held = put(self._held, next(stream), start)

    def batches(
        self, size: int, crop: int, mirror: bool, seed: int, first_step: int = 0
    ) -> Iterator[Example]:
        """Endless, and shared among the devices. Each depends only on the seed and its step."""

        @functools.partial(jax.jit, out_shardings=NamedSharding(self._mesh, P(*self._mesh.shape)))
        def batch(held: Example, step: int) -> Example:
            keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), step), size)
            return jax.vmap(functools.partial(_draw, held, crop, mirror))(keys)

        return (batch(self._held, step) for step in itertools.count(first_step))


def _draw(held: Example, crop: int, mirror: bool, key: jax.Array) -> Example:
    """A window of one example's render, one of another's paint, and a new seed."""
    count, side = held.paint.shape[:2]

    def window(bits: jax.Array, layers: jax.Array) -> jax.Array:
        whole = layers[bits[0] % count]
        rows = max(0, whole.ndim - 3)  # Lights come first.
        for axis in (0, 1):
            start = bits[1 + axis] % (side - crop + 1)
            whole = jax.lax.dynamic_slice_in_dim(whole, start, crop, rows + axis)
        return jnp.where(mirror & (bits[3] % 2 == 1), jnp.flip(whole, rows + 1), whole)

    scene, paint, seeds = jax.random.bits(key, (3, 4))
    render = jax.tree.map(functools.partial(window, scene), held.render)
    return Example(render, window(paint, held.paint), seeds[0])


def _refuse_too_many(count: int, size: int) -> None:
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    if memory and count * size > _MEMORY_SHARE * memory:
        raise InputError(
            f"{count} resident examples take {count * size / 1e9:.1f} GB, too much for this "
            f"device: pass --config.data.resident={int(_MEMORY_SHARE * memory / size)}, "
            "or 0 to read each batch from disk"
        )
