"""Derive judgements of lightness from true albedo, and write them in IIW's format."""

import argparse
import functools
from pathlib import Path

from nli_jax.cli.arguments import positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", choices=("rendered", "mit"))
    parser.add_argument(
        "--data",
        required=True,
        type=Path,
        metavar="DIR",
        help="a built data set's folder, or MIT's",
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="OUT",
        help="gets data/<id>.png and .json",
    )
    parser.add_argument("--repeats", type=positive, default=1, help="pictures from each render")


def run(arguments: argparse.Namespace) -> None:
    from nli_jax.data.simulation import mit_scenes, rendered_scenes, simulate

    scenes = (
        mit_scenes
        if arguments.source == "mit"
        else functools.partial(rendered_scenes, repeats=arguments.repeats)
    )
    count = simulate(
        scenes(arguments.data, "train"), scenes(arguments.data, "test"), arguments.output
    )
    print(f"{arguments.output}: {count} pictures with simulated judgements")
