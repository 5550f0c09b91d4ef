"""Arguments that several subcommands take, and how they report on their inputs."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from nli_jax.errors import InputError

MODEL_HELP = "'default', a training run's workdir, or an exported weights file"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def pixel(text: str) -> tuple[int, int]:
    x, _, y = (part.strip() for part in text.partition(","))
    if not (x.isdecimal() and y.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a pixel's X,Y")
    return int(x), int(y)


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="images, videos, or folders of them"
    )


def add_picture_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mask",
        type=Path,
        help="white on the object; or a folder of masks, matched by name "
        "(default: the image's alpha, or the whole frame)",
    )
    parser.add_argument("--model", default="default", help=MODEL_HELP)
    parser.add_argument(
        "--linear",
        action="store_const",
        const=True,
        help="the input's integers are linear, not sRGB",
    )


def report(outcomes: Iterable[Path | InputError]) -> None:
    """Prints each path or error as it comes, and fails at the end if there was an error."""
    from tqdm import tqdm

    failed = False
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            tqdm.write(f"error: {outcome}", file=sys.stderr)
            failed = True
        else:
            tqdm.write(str(outcome).encode(errors="backslashreplace").decode())
    if failed:
        raise SystemExit(1)
