"""Map how light the paint is, and say which of two points has the lighter."""

import argparse
import math
from pathlib import Path

from nli_jax.cli.arguments import add_picture_options, pixel
from nli_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", type=Path, metavar="IMAGE")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("out"),
        metavar="DIR",
        help="the pictures go in DIR/<stem>/ (default: out)",
    )
    parser.add_argument(
        "--points", type=pixel, nargs=2, metavar="X,Y", help="two pixels, from the top left"
    )
    parser.add_argument(
        "--delta", type=float, default=0.1, help="ratios up to 1 + DELTA are equal (default: 0.1)"
    )
    add_picture_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from nli_jax.imaging.decoding import check_file
    from nli_jax.inference.inputs import list_inputs
    from nli_jax.inference.lightness import write_lightness

    if not 0 <= arguments.delta < math.inf:
        raise InputError(f"--delta must be 0 or more, not {arguments.delta}")
    check_file(arguments.image)
    (photograph,) = list_inputs([arguments.image], arguments.mask)
    options = arguments.model, arguments.linear, arguments.points, arguments.delta
    folder = arguments.output / photograph.name
    print(write_lightness(photograph.path, folder, photograph.mask(), *options))
