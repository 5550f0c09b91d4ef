"""The rendered data sets: ShapeNet, any folder of meshes, and procedural objects."""

import abc
import dataclasses
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from nli_jax.data import catalogue
from nli_jax.data.builder import Builder, MissingData, tensor
from nli_jax.data.catalogue import Item, Map, split_of, stable_hash
from nli_jax.data.shards import Shard, ShardWriter
from nli_jax.errors import InputError
from nli_jax.rendering.protocols import CLOSE, PAPER, PHOTO, Protocol
from nli_jax.rendering.tracer import Quality

SHARD_RECORDS = 256
TIMEOUT_SECONDS = 300.0
_SKIES = 64


@dataclasses.dataclass(eq=False)
class Recipe(tfds.core.BuilderConfig):
    """What to render.

    Attributes:
        views: how many of a training object; None for one under every map.
        test_views: how many of a test object.
        objects: at most this many; None for all.
        category: only this one; None for all.
        shapes: the proportions of the procedural kinds.
    """

    protocol: Protocol = PAPER
    views: int | None = None
    test_views: int = 1
    objects: int | None = None
    category: str | None = None
    shapes: Mapping[str, int] = dataclasses.field(default_factory=catalogue.SHAPE_SHARES.copy)

    def changed(
        self, size: int = 0, views: int = 0, objects: int = 0, test_views: int = 0
    ) -> "Recipe":
        """With those settings that are not 0, under a name that shows them."""
        changes = {"size": size, "views": views, "objects": objects, "test_views": test_views}
        if min(changes.values()) < 0:
            raise InputError("a size or a number of views or objects cannot be negative")
        quality = dataclasses.replace(
            self.protocol.quality, size=size or self.protocol.quality.size
        )
        return dataclasses.replace(
            self,
            name="_".join(
                [self.name, *(f"{key}{value}" for key, value in changes.items() if value)]
            ),
            protocol=dataclasses.replace(self.protocol, quality=quality),
            views=views or self.views,
            objects=objects or self.objects,
            test_views=test_views or self.test_views,
        )


def _paper_recipes() -> list[Recipe]:
    one_each = [
        Recipe(name=name, description=f"The paper's protocol; only {name}s.", category=name)
        for name in catalogue.SYNSETS
    ]
    return [Recipe(name="all", description="The paper's protocol; every category."), *one_each]


_PHOTO_TEXT = "Close views with GGX highlights, under a map and two lamps that are stored apart."
_CLOSE_TEXT = "Like photo, but nearer, and with finishes as smooth as a glaze."


class RenderedBuilder(Builder, skip_registration=True):
    """Renders objects under maps. Test objects get maps of their own, where there are enough."""

    SYNTHETIC = True
    HOLDS_OUT_MAPS = True

    def __init__(
        self, *, envmaps: Path | None = None, timeout: float = TIMEOUT_SECONDS, **options: Any
    ) -> None:
        """envmaps: the maps' folder, if it is not `envmaps` in the manual directory."""
        self._envmaps, self._timeout = envmaps, timeout
        super().__init__(**options)

    @abc.abstractmethod
    def _items(self, manual_dir: Path) -> list[Item]:
        """The objects, before the recipe picks among them."""

    def _maps(self, manual_dir: Path) -> list[Map]:
        maps = catalogue.find_maps(self._envmaps or manual_dir / "envmaps")
        if self._envmaps and not maps:
            raise InputError(f"{self._envmaps} has no .hdr or .exr environment maps")
        return maps

    def _info(self) -> Any:
        protocol = self.builder_config.protocol
        frame = (protocol.quality.size,) * 2
        lit = (1 + protocol.lamps, *frame, 3)
        features = {
            "albedo": tensor((*frame, 3), np.float16, "Linear RGB."),
            "shading": tensor(lit, np.float16, "Under each light: the map, then the lamps."),
            "specular": tensor(lit, np.float16, "Under each light."),
            "mask": tensor(frame, np.float16, "How much of each pixel the object covers."),
            "coverage": tensor(frame, np.float16, "The same with the ground and neighbours."),
            "background": tensor((*frame, 3), np.float16, "The map as the camera sees it."),
            "category": tfds.features.Text(),
            "object": tfds.features.Text(),
            "envmap": tfds.features.Text(),
            "view": {
                "index": np.int64,
                "position": tfds.features.Tensor(shape=(3,), dtype=np.float32),
                "fov": np.float32,
            },
            "material": {
                "lobe": tfds.features.Text(),
                "ks": np.float32,
                "exponent": np.float32,
                "bounce": np.float32,
            },
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description="Rendered layers: image = albedo * shading + specular, in linear light.",
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(),
        )

    def _sources(self, manual_dir: Path) -> tuple[list[Item], list[Map]]:
        recipe = self.builder_config
        items = [i for i in self._items(manual_dir) if recipe.category in (None, i.category)]
        if not items:
            what = f"{recipe.category} meshes" if recipe.category else "meshes"
            raise MissingData(f"{manual_dir} has no {what} for {self.name}. {self.instructions()}")
        # A fair sample, and one that a larger limit only adds to.
        kept = set(
            sorted(items, key=lambda item: stable_hash("sample", item.name))[: recipe.objects]
        )
        return [item for item in items if item in kept], self._maps(manual_dir)

    @staticmethod
    def _fingerprint(items: list[Item], maps: list[Map]) -> str:
        objects = [(item.name, item.family, item.stamp) for item in items]
        return f"{stable_hash(objects, [(m.name, m.stamp) for m in maps]):016x}"

    def _check_sources(self, manual_dir: Path) -> None:
        if self._fingerprint(*self._sources(manual_dir)) != self.info.metadata["sources"]:
            raise InputError(
                f"{self.data_dir} was built from other meshes or maps: "
                "remove it, or choose another data directory"
            )

    def _shards(self, split: str, items: list[Item], maps: list[Map]) -> Iterator[Shard]:
        recipe = self.builder_config
        if self.HOLDS_OUT_MAPS and len({split_of(m.family) for m in maps}) == 2:
            maps = [m for m in maps if split_of(m.family) == split]
        views = recipe.test_views if split == "test" else recipe.views or len(maps)

        def maps_of(item: Item) -> tuple[Map, ...]:
            order = np.random.default_rng(stable_hash("maps", item.name)).permutation(len(maps))
            return tuple(maps[order[view % len(maps)]] for view in range(views))

        items = [item for item in items if split_of(item.family) == split]
        # A shard may wait in memory, so one of larger images holds fewer.
        records = SHARD_RECORDS * min(1, (PAPER.quality.size / recipe.protocol.quality.size) ** 2)
        step = max(1, int(records) // views)
        for start in range(0, len(items), step):
            yield Shard(
                tuple((i, maps_of(i)) for i in items[start : start + step]), recipe.protocol
            )

    def _write_shards(
        self, manual_dir: Path, settings: Any
    ) -> dict[str, list[tuple[epath.Path, int]]]:
        items, maps = self._sources(manual_dir)
        for source in maps:
            if source.path:  # Here, or a bad map would be blamed on every mesh.
                catalogue.read_environment(source.path)
        splits = {split: list(self._shards(split, items, maps)) for split in ("train", "test")}
        if limit := settings.max_examples_per_split:
            splits = {split: _first_records(shards, limit) for split, shards in splits.items()}
        shards = [shard for split in splits.values() for shard in split]

        self._staging.mkdir(parents=True, exist_ok=True)
        writer = ShardWriter(self._staging, self.info.features.serialize_example, self._timeout)
        if settings.beam_runner or settings.beam_options:
            writer.write_with_beam(shards, settings.beam_runner, settings.beam_options)
        else:
            writer.write_here(shards)

        reports = {shard: report for shard in shards if (report := writer.report(shard))}
        skipped = {name: why for r in reports.values() for name, why in r.skipped.items()}
        missing = {name: files for r in reports.values() for name, files in r.missing_files.items()}
        if not any(report.records for report in reports.values()):
            self._staging.rmtree()
            raise InputError(
                "no mesh could be rendered; {}: {}".format(*next(iter(skipped.items())))
            )
        self.info.metadata.clear()
        self.info.metadata.update(
            sources=self._fingerprint(items, maps),
            protocol=dataclasses.asdict(self.builder_config.protocol),
            tracers=sorted({tracer for report in reports.values() for tracer in report.tracers}),
            skipped=skipped,
            missing_files=missing,
        )
        for name, why in skipped.items():
            print(f"Skipped {name}: {why}", file=sys.stderr)
        if skipped or missing:
            counts = f"{len(skipped)} skipped, {len(missing)} with missing textures or materials"
            print(f"Of {len(items)} meshes: {counts}. metadata.json lists them.", file=sys.stderr)
        files = {
            split: [(writer.path(s), reports[s].records) for s in shards if reports[s].records]
            for split, shards in splits.items()
        }
        return {split: found for split, found in files.items() if found}

    @property
    def _staging(self) -> epath.Path:
        """Outside the version's own folder, which TFDS deletes when a build fails."""
        return self.data_path.parent / "rendering"

    def _post_download_and_prepare_hook(self) -> None:
        for leftover in (self._staging, *self.data_path.parent.glob("incomplete.*")):
            leftover.rmtree(missing_ok=True)


def _first_records(shards: list[Shard], limit: int) -> list[Shard]:
    objects = []
    for item, maps in (entry for shard in shards for entry in shard.objects):
        if limit > 0:
            objects.append((item, maps[:limit]))
        limit -= len(maps)
    return [dataclasses.replace(shard, objects=tuple(objects)) for shard in shards[:1]]


class ShapenetIntrinsics(RenderedBuilder, skip_registration=True):
    """The paper's data set: every map for a training object, and one image for a test object."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = """
    Ask for ShapeNetCore at https://huggingface.co/datasets/ShapeNet/ShapeNetCore and put its
    zips, or their folders, in the manual directory, with HDR or EXR maps
    (https://polyhaven.com/hdris) in its `envmaps` folder.
    """
    BUILDER_CONFIGS = _paper_recipes()
    HOLDS_OUT_MAPS = False

    def _items(self, manual_dir: Path) -> list[Item]:
        return catalogue.find_shapenet(
            manual_dir, catalogue.SYNSETS.get(self.builder_config.category)
        )

    def _maps(self, manual_dir: Path) -> list[Map]:
        if maps := super()._maps(manual_dir):
            return maps
        raise InputError(f"{manual_dir / 'envmaps'} has no environment maps. {self.instructions()}")


class MeshIntrinsics(RenderedBuilder, skip_registration=True):
    """Any folder of meshes; under procedural skies if it comes with no maps."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = """
    Put OBJ, glTF, GLB or PLY files in the manual directory, at any depth, loose or in zips
    (unpack a tar first), and any HDR or EXR maps in its `envmaps` folder.
    """
    BUILDER_CONFIGS = [  # noqa: RUF012
        *_paper_recipes(),
        Recipe(name="photo", description=_PHOTO_TEXT, protocol=PHOTO, views=6, test_views=2),
        Recipe(name="paper", description="The paper's protocol; few views.", views=8, test_views=2),
        Recipe(name="close", description=_CLOSE_TEXT, protocol=CLOSE, views=4),
    ]

    def _items(self, manual_dir: Path) -> list[Item]:
        return catalogue.find_meshes(manual_dir)

    def _maps(self, manual_dir: Path) -> list[Map]:
        return super()._maps(manual_dir) or catalogue.procedural_maps(_SKIES)


class ProceduralIntrinsics(RenderedBuilder, skip_registration=True):
    """Built-in shapes under built-in skies, and under any maps that are given."""

    BUILDER_CONFIGS = [  # noqa: RUF012
        Recipe(
            name="quickstart",
            description="Like photo, but small enough to render in a few minutes on any machine.",
            protocol=dataclasses.replace(
                PHOTO, quality=Quality(64, 3, 16, 32, 0), lamps=1, ground=0
            ),
            views=4,
            test_views=2,
            objects=100,
        ),
        Recipe(name="photo", description=_PHOTO_TEXT, protocol=PHOTO, views=4, objects=1250),
        Recipe(name="paper", description="The paper's protocol.", views=8, objects=1000),
        Recipe(
            name="close",
            description=_CLOSE_TEXT,
            protocol=CLOSE,
            views=4,
            objects=850,
            shapes=catalogue.SHAPE_SHARES | {"statue": 5, "figurine": 2, "lump": 2, "box": 1},
        ),
    ]

    def _items(self, manual_dir: Path) -> list[Item]:
        recipe = self.builder_config
        return catalogue.procedural_items(recipe.objects, recipe.shapes, recipe.protocol.seed)

    def _maps(self, manual_dir: Path) -> list[Map]:
        return super()._maps(manual_dir) + catalogue.procedural_maps(_SKIES)
