"""Reads Intrinsic Images in the Wild (Bell, Bala and Snavely, 2014), or a folder like it."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from nli_jax.errors import InputError
from nli_jax.judgements import Pairs, parse_judgements
from nli_jax.text import decode_text

INSTRUCTIONS = (
    "Download Intrinsic Images in the Wild from http://opensurfaces.cs.cornell.edu/intrinsic/ and "
    "unpack it there; its <id>.png and <id>.json may be at any depth."
)
TEST_EVERY = 5


class Judged(NamedTuple):
    """`subject` is the object in a simulated picture, and empty for a real one."""

    pairs: Pairs
    subject: str


def find_photographs(root: Path) -> dict[str, list[Path]]:
    """Each split's PNGs. With the ids sorted as strings, every fifth from the first is for test."""
    found: dict[Path, list[Path]] = {}
    for parent, _, files in os.walk(root, followlinks=True):
        ids = {name[:-5] for name in files if name.endswith(".json") and name[:-5].isdecimal()}
        pictures = {name[:-4] for name in files if name.endswith(".png") and name[:-4].isdecimal()}
        if ids and ids != pictures:
            # One lost file would move every later photograph across the split.
            lost = min(ids ^ pictures)
            raise InputError(f"{parent} lacks {lost}.{'png' if lost in ids else 'json'}")
        if ids:
            found[Path(parent)] = [Path(parent, f"{name}.png") for name in sorted(ids)]
    if len(found) > 1:
        raise InputError("{} and {} both hold judgements: name one of them".format(*sorted(found)))
    photographs = next(iter(found.values()), [])
    train = [path for index, path in enumerate(photographs) if index % TEST_EVERY]
    return {"train": train, "test": photographs[::TEST_EVERY]}


def read_judged(photograph: Path) -> Judged:
    path = photograph.with_suffix(".json")
    try:
        content = json.loads(decode_text(path.read_bytes()))
        return Judged(parse_judgements(content), str(content.get("simulated", "")))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is truncated or not JSON") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
