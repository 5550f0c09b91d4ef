"""Split photographs into albedo, shading and specular."""

import argparse
import sys
from pathlib import Path

from nli_jax.cli.arguments import MODEL_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="images, or folders of them"
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="DIR",
        help="each image's layers go in DIR/<stem>/",
    )
    parser.add_argument(
        "--mask",
        type=Path,
        help="white on the object (default: the image's alpha, or the whole frame)",
    )
    parser.add_argument("--model", default="default", help=MODEL_HELP)
    parser.add_argument(
        "--format",
        choices=("png", "exr", "tiff"),
        default="png",
        help="16-bit sRGB, or for exr linear floats (default: png)",
    )
    parser.add_argument(
        "--linear",
        action="store_const",
        const=True,
        help="the input's integers are linear, not sRGB",
    )


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from nli_jax.inference.photographs import decompose_files

    failures = decompose_files(
        arguments.inputs,
        arguments.output,
        arguments.mask,
        arguments.model,
        arguments.format,
        arguments.linear,
    )
    failed = False
    for error in failures:
        tqdm.write(f"error: {error}", file=sys.stderr)
        failed = True
    if failed:
        raise SystemExit(1)
