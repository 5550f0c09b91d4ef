"""Finds the photographs and videos that a command is given, their masks, and names for them."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from nli_jax.errors import InputError
from nli_jax.imaging.decoding import IMAGE_SUFFIXES
from nli_jax.text import fold

VIDEO_SUFFIXES = (
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".mts",
    ".m2ts",
    ".wmv",
    ".flv",
    ".ogv",
    ".3gp",
    ".mxf",
)
_MASK_NAMES = ("{stem}", "{stem}_mask", "{stem}-mask", "{stem}.mask", "mask_{stem}")


class Input(NamedTuple):
    """`name` is its stem, made unique. `masks` are those that match it, if it is to have one."""

    path: Path
    name: str
    masks: tuple[Path, ...] | None = None

    def mask(self) -> Path | None:
        """Raises unless there is just one: the whole frame is no stand-in for a lost mask."""
        if self.masks is None:
            return None
        if not self.masks:
            raise InputError(f"the mask folder has no {self.path.stem}.png for {self.path}")
        if self.masks[1:]:
            raise InputError(f"{self.masks[0]} and {self.masks[1]} both match {self.path}")
        return self.masks[0]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def list_inputs(paths: Sequence[Path], mask: Path | None, videos: bool = True) -> list[Input]:
    """Files as they are given, and those directly inside folders; each once.

    `mask` is one file for all, or a folder in which each has its own.
    """
    files = []
    for path in paths:
        found = (
            _files_in(path, IMAGE_SUFFIXES + VIDEO_SUFFIXES * videos) if path.is_dir() else [path]
        )
        if not found:
            raise InputError(f"{path} holds no images")
        files += found
    files = list({path.absolute(): path for path in files}.values())
    masks = _match_masks(files, mask)
    # Masks may lie among the photographs.
    used = {each.resolve() for found in masks.values() for each in found or ()}
    named = set(paths)
    files = [path for path in files if path in named or path.resolve() not in used]
    names = _unique_names(files)
    return [Input(path, names[path], masks[path]) for path in files]


def paths_of(inputs: Iterable[Input]) -> list[Path]:
    """Every file that may be read."""
    return [path for each in inputs for path in (each.path, *(each.masks or ()))]


def each_input(
    work: Callable[[Input], Path], inputs: Sequence[Input]
) -> Iterator[Path | InputError]:
    """Goes on past an input that cannot be used."""
    for each in tqdm(inputs, unit="file", disable=None if len(inputs) > 1 else True):
        try:
            yield work(each)
        except InputError as error:
            yield error
        except PermissionError as error:
            if error.filename not in map(str, paths_of([each])):
                raise
            yield InputError(f"{error.filename} cannot be read: permission denied")


def _files_in(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    return [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in suffixes and not file.name.startswith(".") and not file.is_dir()
    ]


def _match_masks(files: Sequence[Path], mask: Path | None) -> dict[Path, tuple[Path, ...] | None]:
    if mask is None or not mask.is_dir():
        return dict.fromkeys(files, (mask,) if mask else None)
    by_stem = collections.defaultdict(list)
    for path in _files_in(mask, IMAGE_SUFFIXES):
        by_stem[fold(path.stem)].append(path)

    def matches(path: Path) -> tuple[Path, ...]:
        # Among the photographs, a namesake is another photograph.
        names = _MASK_NAMES[path.parent.resolve() == mask.resolve() :]
        found = by_stem.get(fold(path.name)) or [
            each for name in names for each in by_stem.get(fold(name.format(stem=path.stem)), ())
        ]
        return tuple([each for each in found if each.name == path.name] or found)

    return {path: matches(path) for path in files}


def _unique_names(files: Sequence[Path]) -> dict[Path, str]:
    """Each stem; with its extension, and then a number, where that is not enough."""
    # Folded, since on macOS and Windows one folder would serve such namesakes.
    stems = collections.Counter(fold(path.stem) for path in files)
    stills = collections.Counter(fold(path.stem) for path in files if not is_video(path))
    taken = {"", ".", "..", *stems}
    names = {}
    for path in files:
        name = path.stem
        if (stems if is_video(path) else stills)[fold(name)] > 1 or not name.strip("."):
            base = f"{path.stem}_{path.suffix[1:]}"
            options = itertools.chain([base], (f"{base}_{n}" for n in itertools.count(2)))
            name = next(option for option in options if fold(option) not in taken)
            taken.add(fold(name))
        names[path] = name
    return names
