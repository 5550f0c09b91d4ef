"""What all our TFDS builders share: array_record shards, written with no TensorFlow."""

import abc
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from nli_jax.errors import InputError


class MissingData(InputError):
    """The files to build a data set from are not there. The message says how to get them."""


def tensor(shape: tuple[int | None, ...], dtype: Any, doc: str) -> Any:
    """A feature that is stored as raw bytes; the shard compresses it."""
    return tfds.features.Tensor(shape=shape, dtype=dtype, encoding="bytes", doc=doc)


class Builder(tfds.core.dataset_builder.FileReaderBuilder, skip_registration=True):
    """A data set that is built from the user's own files, and never fetched."""

    SYNTHETIC = False
    """Whether its test split is our own, so that a run may watch it."""

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES = {"1.0.0": "Linear layers in array_record files."}  # noqa: RUF012

    def __init__(self, *, file_format: Any = None, **options: Any) -> None:
        if file_format and tfds.core.FileFormat(file_format) != tfds.core.FileFormat.ARRAY_RECORD:
            raise InputError(f"{self.name} is stored only as array_record, not {file_format}")
        super().__init__(file_format="array_record", **options)

    @classmethod
    def instructions(cls) -> str:
        """How to get the files, on one line."""
        return " ".join((cls.MANUAL_DOWNLOAD_INSTRUCTIONS or "").split())

    @abc.abstractmethod
    def _write_shards(
        self, manual_dir: Path, settings: Any
    ) -> Mapping[str, Sequence[tuple[epath.Path, int]]]:
        """Each split's files, with their numbers of records. They are then moved into place."""

    def _check_sources(self, manual_dir: Path) -> None:
        """Raises if the built data set was not made from the files in `manual_dir`."""

    def download_and_prepare(self, *, download_config: Any = None, **options: Any) -> None:
        settings = (download_config or tfds.download.DownloadConfig()).replace(
            try_download_gcs=False
        )
        if self.is_prepared() and not settings.download_mode.overwrite_dataset:
            self._check_sources(self.manual_dir(settings))
        super().download_and_prepare(download_config=settings, **options)

    def manual_dir(self, settings: Any) -> Path:
        default = self.data_dir_root / "downloads" / "manual"
        return Path(os.fspath(settings.manual_dir or default)).expanduser().absolute()

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        splits = []
        for split, shards in self._write_shards(
            self.manual_dir(download_config), download_config
        ).items():
            template = self._get_filename_template(split_name=split)
            size = sum(path.stat().length for path, _ in shards)
            for index, (path, _) in enumerate(shards):
                path.replace(template.sharded_filepath(shard_index=index, num_shards=len(shards)))
            lengths = [length for _, length in shards]
            splits.append(tfds.core.SplitInfo(split, lengths, size, filename_template=template))
        self.info.set_splits(tfds.core.SplitDict(splits))
