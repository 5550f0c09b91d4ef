"""Opens a data set by name, and builds it first if it has to."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from nli_jax.data.builder import Builder, MissingData
from nli_jax.data.judged import Iiw, IiwSimulated
from nli_jax.data.photographed import Genmit, MitIntrinsics
from nli_jax.data.rendered import (
    MeshIntrinsics,
    ProceduralIntrinsics,
    RenderedBuilder,
    ShapenetIntrinsics,
)
from nli_jax.errors import InputError, needs_extra

BUILDERS = {
    b.name: b
    for b in (
        ShapenetIntrinsics,
        MeshIntrinsics,
        ProceduralIntrinsics,
        MitIntrinsics,
        Genmit,
        Iiw,
        IiwSimulated,
    )
}


def prepare(
    name: str,
    data_dir: str | Path | None = None,
    manual_dir: str | Path | None = None,
    envmaps: str | Path | None = None,
    *,
    size: int = 0,
    views: int = 0,
    objects: int = 0,
    test_views: int = 0,
    timeout: float | None = None,
    beam_flags: Sequence[str] | None = None,
) -> Builder:
    """A built data set.

    Args:
        name: "builder" or "builder/config".
        data_dir: where built data sets are kept; by default, where TFDS keeps them.
        manual_dir: the user's meshes, or MIT's folders.
        envmaps: the maps, if they are not in the manual directory's `envmaps`.
        size, views, objects, test_views: replace a rendered set's own, where they are not 0.
        timeout: the seconds after which a mesh counts as hanging.
        beam_flags: render on Apache Beam, with these pipeline options.
    """
    family, _, config = name.partition("/")
    if family not in BUILDERS:
        raise InputError(f"unknown data set {family!r}: use one of {', '.join(BUILDERS)}")
    kind = BUILDERS[family]
    if config and config not in kind.builder_configs:
        known = ", ".join(kind.builder_configs) or "none"
        raise InputError(f"{family} has no config {config!r}; it has: {known}")
    options: dict[str, Any] = {
        "data_dir": Path(data_dir).expanduser().absolute() if data_dir else None
    }
    if issubclass(kind, RenderedBuilder):
        recipe = kind.builder_configs[config] if config else kind.default_builder_config
        changes = size, views, objects, test_views
        options["config"] = recipe.changed(*changes) if any(changes) else recipe.name
        options["envmaps"] = Path(envmaps).expanduser().absolute() if envmaps else None
        options |= {"timeout": timeout} if timeout else {}
    builder = kind(**options)

    settings = tfds.download.DownloadConfig(
        manual_dir=manual_dir or None, beam_options=_beam_options(beam_flags)
    )
    if kind.instructions() and not manual_dir:
        if builder.is_prepared():
            return builder
        if not builder.manual_dir(settings).is_dir():
            raise MissingData(
                f"{name} is not built in {builder.data_dir_root}. {kind.instructions()}"
            )
    builder.download_and_prepare(download_config=settings)
    return builder


def open_rendered(folder: Path, split: str) -> tuple[str, Any]:
    """The name of the rendered set that was built in a folder, and a split's records."""
    found = sorted(path.parent for path in folder.glob("**/dataset_info.json"))
    if len(found) != 1:
        held = ", ".join(map(str, found[:4])) or "none"
        raise InputError(f"{folder} must hold one built data set, but holds: {held}")
    builder = tfds.builder_from_directory(found[0].absolute())
    if "coverage" not in builder.info.features or split not in builder.info.splits:
        raise InputError(f"{found[0]} has no rendered {split} split")
    return builder.info.full_name.rpartition("/")[0], builder.as_data_source(split)


def _beam_options(flags: Sequence[str] | None) -> Any:
    if flags is None:
        return None
    with needs_extra("tfds"):
        from apache_beam.options.pipeline_options import PipelineOptions
    return PipelineOptions(list(flags))
