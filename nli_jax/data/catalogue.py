"""Lists the objects and maps that a data set is rendered from, and splits them."""

import csv
import dataclasses
import functools
import hashlib
import io
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from nli_jax.errors import InputError
from nli_jax.rendering.lights import Environment, random_sky, read_environment
from nli_jax.rendering.loading import MESH_SUFFIXES, load_mesh
from nli_jax.rendering.mesh import Mesh
from nli_jax.rendering.shapes import random_shape
from nli_jax.text import decode_text, fold

TEST_SHARE = 0.2
# With this salt, each of the paper's categories has test objects among the default model's meshes.
_SPLIT_SALT = 2769
SYNSETS = {"car": "02958343", "chair": "03001627", "airplane": "02691156", "sofa": "04256520"}
_SHAPENET_MEMBER = re.compile(r"(?:^|/)(\d{8})/([^/]+)/(?:model|models/model_normalized)\.obj$")
SHAPE_SHARES = {"figurine": 5, "sheet": 3, "lump": 3, "pot": 3, "box": 2, "tube": 1}


def stable_hash(*parts: object) -> int:
    """63 bits that depend only on the parts' text."""
    return int.from_bytes(hashlib.sha256("\0".join(map(str, parts)).encode()).digest()[:8]) >> 1


def split_of(family: str) -> str:
    """Train or test, by the name alone, so that adding objects moves none."""
    return "test" if stable_hash(_SPLIT_SALT, family) < TEST_SHARE * 2**63 else "train"


@dataclasses.dataclass(frozen=True)
class Item:
    """A mesh at `member` in a folder or zip; or, with no root, a procedural shape.

    Attributes:
        family: objects that share one stay on one side of the split.
        stamp: tells one content of the file from another.
    """

    name: str
    category: str
    family: str
    root: Path | None = None
    member: str = ""
    stamp: int = 0

    def load(self) -> tuple[Mesh, list[str]]:
        if self.root is None:
            return random_shape(np.random.default_rng(stable_hash(self.name)), self.category), []
        return load_mesh(self.root, self.member)


@dataclasses.dataclass(frozen=True)
class Map:
    """An HDR or EXR file; or, with no path, a procedural sky."""

    name: str
    path: Path | None = None
    stamp: int = 0

    @property
    def family(self) -> str:
        """Numbered maps of one place (studio_01, studio_02_4k) are a family."""
        return re.sub(r"([_ -]?\d+k?)+$", "", self.name) if self.path else self.name

    @functools.lru_cache(maxsize=128)  # noqa: B019 - the cache is meant to outlive the instance
    def load(self) -> Environment:
        if self.path is None:
            return random_sky(np.random.default_rng(stable_hash(self.name)))
        return read_environment(self.path)


def procedural_items(
    count: int, shares: Mapping[str, int] = SHAPE_SHARES, seed: int = 0
) -> list[Item]:
    """Kinds of shape in those proportions, whose sum must not be a multiple of seven."""
    kinds = [kind for kind, share in shares.items() for _ in range(share)]
    drawn = [kinds[7 * index % len(kinds)] for index in range(count)]
    names = [f"{kind}/{seed * 10**9 + i}" for i, kind in enumerate(drawn)]
    return [Item(name, kind, name) for name, kind in zip(names, drawn, strict=True)]


def procedural_maps(count: int) -> list[Map]:
    return [Map(f"sky/{index}") for index in range(count)]


def find_maps(folder: Path) -> list[Map]:
    """The HDR and EXR files at any depth."""
    found = [name for name in _walk(folder) if name.lower().endswith((".hdr", ".exr"))]
    return [Map(name[:-4], folder / name, (folder / name).stat().st_size) for name in found]


def find_shapenet(folder: Path, synset: str | None = None) -> list[Item]:
    """ShapeNetCore's models, v1 or v2, unpacked or zipped, at any depth. An id counts once."""
    names = {number: name for name, number in SYNSETS.items()}
    items: dict[str, Item] = {}
    for root, member, stamp in _mesh_files(folder):
        # The folder or the zip may itself be the synset's.
        whole = f"{root.resolve().stem}/{member}"
        if (match := _SHAPENET_MEMBER.search(whole)) and synset in (None, match[1]):
            number, model = match.groups()
            item = Item(f"{number}/{model}", names.get(number, number), model, root, member, stamp)
            items.setdefault(model, item)
    return sorted(items.values(), key=lambda item: item.name)


def find_meshes(folder: Path) -> list[Item]:
    """Every mesh at any depth.

    A mesh's category is its folder's name, and it is a family of its own, unless an `index.csv`
    above it gives a `category` or a `family` for its `file`.
    """
    index: dict[str, dict[str, str]] = {}
    for name in _walk(folder):
        if PurePosixPath(name).name == "index.csv":
            index |= _read_index(folder, PurePosixPath(name))
    items = []
    for root, member, stamp in _mesh_files(folder):
        path = PurePosixPath(root.relative_to(folder).as_posix(), member)
        row = index.get(fold(path.as_posix()), {})
        category = row.get("category") or fold(path.parent.name) or "object"
        # One object saved in two formats must not fall on both sides.
        family = row.get("family") or path.with_suffix("").as_posix()
        items.append(Item(path.as_posix(), category, family, root, member, stamp))
    return items


def _read_index(folder: Path, name: PurePosixPath) -> dict[str, dict[str, str]]:
    """Folded rows by their file's path in `folder`. A table with neither column has none."""
    lines = fold(decode_text((folder / name).read_bytes())).split("\n")
    for start, line in enumerate(lines):
        for delimiter in ",;\t|":
            header = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]
            if "file" in header and {"family", "category"} & set(header):
                body = io.StringIO("\n".join(lines[start + 1 :]))
                table = csv.reader(body, delimiter=delimiter, skipinitialspace=True)
                rows = [dict(zip(header, map(str.strip, row), strict=False)) for row in table]
                return {
                    fold((name.parent / row["file"].replace("\\", "/")).as_posix()): row
                    for row in rows
                    if row.get("file")
                }
    return {}


def _mesh_files(folder: Path) -> Iterator[tuple[Path, str, int]]:
    """The root, member and size of each mesh, those inside zips too."""
    for name in _walk(folder):
        path = folder / name
        if name.lower().endswith(MESH_SUFFIXES):
            yield folder, name, path.stat().st_size if path.exists() else 0
        elif name.lower().endswith(".zip"):
            try:
                with zipfile.ZipFile(path) as archive:
                    entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
            except zipfile.BadZipFile:
                raise InputError(
                    f"{path} is damaged or incomplete: fetch it again, or remove it"
                ) from None
            for entry in entries:
                hidden = any(map(_is_hidden, entry.filename.split("/")))
                if entry.filename.lower().endswith(MESH_SUFFIXES) and not hidden:
                    yield path, entry.filename, entry.file_size


def _is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != ".")


def _walk(folder: Path) -> Iterator[str]:
    """Relative paths of the files at any depth, in order. A linked folder is entered once."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        inside = Path(parent).relative_to(folder)
        yield from ((inside / name).as_posix() for name in sorted(files) if not _is_hidden(name))
