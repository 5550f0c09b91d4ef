"""Writing files without ever leaving half of one."""

import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from nli_jax.errors import InputError


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Gives a name to write to, with the same suffix; it replaces `path` only if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(6).hex()}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def unicode_name(path: Path) -> Iterator[str]:
    """A name for a library that takes only UTF-8; old archives hold accents in other encodings."""
    name = str(path.absolute())
    if name.encode(errors="ignore").decode() == name:
        yield name
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "file").with_suffix(path.suffix if path.suffix.isascii() else "")
        link.symlink_to(name)
        yield str(link)


def copy_file(source: Path, path: Path) -> None:
    with atomic(path) as partial:
        shutil.copyfile(source, partial)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")


def refuse_address(path: str | os.PathLike[str]) -> None:
    """As a path, gs://bucket would be a local folder called "gs:", and be lost with the machine."""
    if re.match(r"[a-z][a-z0-9]+:/", os.fspath(path)):
        raise InputError(f"{path} is an address, not a folder: mount it, and give the mount's path")


def refuse_to_overwrite(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Raises if an output is one of the inputs, under any name."""

    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    taken = {identity(path) for path in inputs if path.exists()}
    for path in outputs:
        if path.exists() and identity(path) in taken:
            raise InputError(f"{path} is an input and would be overwritten: choose another output")
