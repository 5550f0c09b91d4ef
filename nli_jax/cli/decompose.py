"""Split photographs and videos into albedo, shading and specular."""

import argparse
from pathlib import Path

from nli_jax.cli.arguments import add_inputs, add_picture_options, report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="DIR",
        help="each input's layers go in DIR/<stem>/",
    )
    parser.add_argument(
        "--format",
        choices=("png", "exr", "tiff"),
        default="png",
        help="for images: 16-bit sRGB, or for exr linear floats (default: png)",
    )
    add_picture_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from nli_jax.inference.photographs import decompose_files

    options = arguments.mask, arguments.model, arguments.format, arguments.linear
    report(decompose_files(arguments.inputs, arguments.output, *options))
