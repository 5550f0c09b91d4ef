"""Finds the files that a mesh names, without leaving the folder or zip that holds it."""

import functools
import io
import os
import posixpath
import zipfile
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
from PIL import Image

from nli_jax.errors import InputError
from nli_jax.imaging.colour import srgb_to_linear
from nli_jax.text import fold

MAX_FILE_BYTES = 1 << 31
MAX_TEXTURE_SIZE = 1024
_TEXTURE_FOLDERS = (".", "../images", "images", "textures", "../textures")


@functools.lru_cache(maxsize=2)
def _open_zip(path: Path) -> tuple[zipfile.ZipFile, dict[str, str]]:
    archive = zipfile.ZipFile(path)
    return archive, {fold(name): name for name in archive.namelist()}


class Assets:
    """The files round one mesh.

    Attributes:
        missing: the references that led to no usable file.
    """

    def __init__(self, root: Path, member: str) -> None:
        """root: a folder or a zip. member: the mesh's path inside it, with forward slashes."""
        self._root = root.resolve()
        self._zipped = root.is_file()
        # A linked folder in which the mesh itself lies is part of what was given.
        self._allowed = [
            (self._root / folder).resolve() for folder in PurePosixPath(member).parents
        ]
        self.member = member
        self.missing: list[str] = []

    def mesh_bytes(self) -> bytes:
        return self._read(self.member)

    def find(self, reference: str) -> bytes | None:
        """The file that the mesh means, whatever slashes, case or drive it was saved with."""
        path = reference.strip().strip('"').replace("\\", "/")
        here = posixpath.dirname(self.member)
        for spelling in dict.fromkeys([path, unquote(path)]):
            nearby = [f"{folder}/{posixpath.basename(spelling)}" for folder in _TEXTURE_FOLDERS]
            for guess in [spelling, *nearby]:
                if member := self._locate(posixpath.normpath(posixpath.join(here, guess))):
                    return self._read(member)
        return None

    def texture(self, reference: str) -> np.ndarray | None:
        """A texture by its content, whatever its extension; or None, noted in `missing`."""
        try:
            return decode_texture(Image.open(io.BytesIO(self.find(reference) or b"")))
        except (OSError, Image.DecompressionBombError):
            self.missing.append(reference)
            return None

    def _locate(self, member: str) -> str | None:
        if member.startswith("/") or member.split("/")[0] == "..":
            return None
        if self._zipped:
            return _open_zip(self._root)[1].get(fold(member))
        path = self._root
        for part in member.split("/"):
            if not os.path.exists(path / part) and os.path.isdir(path):
                part = next((n for n in sorted(os.listdir(path)) if fold(n) == fold(part)), part)
            path /= part
        inside = os.path.isfile(path) and any(map(path.resolve().is_relative_to, self._allowed))
        return path.relative_to(self._root).as_posix() if inside else None

    def _read(self, member: str) -> bytes:
        archive = _open_zip(self._root)[0] if self._zipped else None
        size = (
            archive.getinfo(member).file_size if archive else (self._root / member).stat().st_size
        )
        if size > MAX_FILE_BYTES:
            raise InputError(f"{member} is over the limit of {MAX_FILE_BYTES >> 30} GiB")
        return archive.read(member) if archive else (self._root / member).read_bytes()


def decode_texture(image: Image.Image) -> np.ndarray:
    """An sRGB image as [h, w, 3] linear floats, no larger than a render shows. No alpha."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGBA").convert("RGB") if image.mode == "P" else image.convert("RGB")
    image.thumbnail((MAX_TEXTURE_SIZE, MAX_TEXTURE_SIZE))
    return srgb_to_linear(np.arange(256, dtype=np.float32) / 255)[np.asarray(image)]
