"""Writes shards of rendered records: in worker processes, or spread over machines by Beam.

A shard is finished when its report exists. Its name is a hash of all that decides its content, so
a build that starts again keeps the finished shards, and never mistakes an outdated one for its own.
"""

import contextlib
import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import loky.backend
import pebble
from array_record.python.array_record_module import ArrayRecordWriter
from etils import epath
from tqdm import tqdm

from nli_jax.data.catalogue import Item, Map, stable_hash
from nli_jax.data.records import Record, Task, render_task, start_worker
from nli_jax.rendering.protocols import Protocol
from nli_jax.rendering.tracer.backend import CUDA, best_variant

_VIEWS_A_TASK = 7


@dataclasses.dataclass(frozen=True)
class Shard:
    """Objects, each with the map of each of its views."""

    objects: tuple[tuple[Item, tuple[Map, ...]], ...]
    protocol: Protocol

    @property
    def size(self) -> int:
        return sum(len(maps) for _, maps in self.objects)

    @functools.cached_property
    def key(self) -> str:
        content = [
            (i.name, i.category, i.stamp, [(m.name, m.stamp) for m in ms]) for i, ms in self.objects
        ]
        return f"{stable_hash(self.protocol, content):016x}"


@dataclasses.dataclass
class Report:
    """What became of a shard's objects. The dictionaries are by object name."""

    records: int = 0
    tracers: list[str] = dataclasses.field(default_factory=list)
    skipped: dict[str, str] = dataclasses.field(default_factory=dict)
    missing_files: dict[str, list[str]] = dataclasses.field(default_factory=dict)


@contextlib.contextmanager
def record_writer(path: epath.Path) -> Iterator[Callable[[bytes], None]]:
    """Writes an array_record file. Its own zstd is several times quicker than a feature's zlib."""
    writer = ArrayRecordWriter(os.fspath(path), "group_size:1,zstd:1")
    try:
        with contextlib.closing(writer):
            yield writer.write
    except RuntimeError as error:
        raise OSError(f"{path} could not be written: {error}") from error


@dataclasses.dataclass(frozen=True)
class ShardWriter:
    """Renders shards into `folder`.

    Attributes:
        serialise: a record's bytes.
        timeout: the seconds that a worker may spend on loading an object and a few views of it.
    """

    folder: epath.Path
    serialise: Callable[[Record], bytes]
    timeout: float

    def path(self, shard: Shard) -> epath.Path:
        return self.folder / f"{shard.key}.array_record"

    def report(self, shard: Shard) -> Report | None:
        """None until the shard is finished."""
        path = self.path(shard).with_suffix(".json")
        finished = path.exists() and self.path(shard).exists()
        return Report(**json.loads(path.read_text())) if finished else None

    def write_here(self, shards: Sequence[Shard]) -> None:
        """Renders the unfinished shards on this machine."""
        waiting = [shard for shard in shards if self.report(shard) is None]
        total = sum(shard.size for shard in shards)
        done = total - sum(shard.size for shard in waiting)
        with (
            _workers() as pool,
            tqdm(desc="Rendering", total=total, initial=done, unit="view", smoothing=0.02) as bar,
        ):
            for shard in waiting:
                self._write(shard, pool, bar.update)

    def write_with_beam(self, shards: Sequence[Shard], runner: Any, options: Any) -> None:
        """Renders the unfinished shards on a Beam runner, whose workers must all see the files."""
        import apache_beam as beam

        def write(shard: Shard) -> None:
            with _workers() as pool:
                self._write(shard, pool, lambda _: None)

        waiting = [shard for shard in shards if self.report(shard) is None]
        if not runner and options.get_all_options()["runner"] in (None, "DirectRunner"):
            runner = "FnApiRunner"  # Beam's own default would download a program.
        with beam.Pipeline(runner=runner, options=options) as pipeline:
            _ = pipeline | beam.Create(waiting, reshuffle=True) | beam.Map(write)

    def _write(self, shard: Shard, pool: Any, advance: Callable[[int], Any]) -> None:
        def schedule(item: Item, maps: tuple[Map, ...]) -> list[Any]:
            views = tuple(enumerate(maps))
            tasks = [
                Task(item, views[i : i + _VIEWS_A_TASK], shard.protocol)
                for i in range(0, len(views), _VIEWS_A_TASK)
            ]
            return [pool.schedule(render_task, [task], timeout=self.timeout) for task in tasks]

        queue = [(item, maps, schedule(item, maps)) for item, maps in shard.objects]
        report = Report()
        partial = self.folder / f"{shard.key}.{os.urandom(4).hex()}.partial"
        with record_writer(partial) as write:
            while queue:
                item, maps, futures = queue.pop(0)
                try:
                    parts = [future.result() for future in futures]
                except Exception as error:  # Whatever a mesh does to its worker, the build goes on.
                    for future in futures:
                        future.cancel()
                    report.skipped[item.name] = self._reason(error)
                else:
                    for record in (record for part in parts for record in part.records):
                        write(self.serialise(record))
                    report.records += len(maps)
                    report.tracers = sorted({*report.tracers, *(part.tracer for part in parts)})
                    if parts[0].missing_files:
                        report.missing_files[item.name] = parts[0].missing_files
                advance(len(maps))
        partial.replace(self.path(shard))
        partial.write_text(json.dumps(dataclasses.asdict(report)))
        partial.replace(self.path(shard).with_suffix(".json"))

    def _reason(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"it took more than {self.timeout:g} seconds"
        if isinstance(error, pebble.ProcessExpired):
            return f"it crashed its worker (exit status {error.exitcode})"
        return str(error) or type(error).__name__


@contextlib.contextmanager
def _workers() -> Iterator[Any]:
    """Processes that can be killed. Several, because part of each view runs on one core only."""
    variant = best_variant()
    count = min(loky.cpu_count(), 2 if variant == CUDA else 8)
    # Unlike spawn, loky's start method does not run the caller's script again.
    pool = pebble.ProcessPool(
        count,
        initializer=start_worker,
        initargs=[variant],
        context=loky.backend.get_context("loky"),
    )
    try:
        yield pool
    finally:
        pool.stop()
        pool.join()
