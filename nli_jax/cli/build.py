"""Build a TFDS data set, with no TensorFlow."""

import argparse
import shlex
from pathlib import Path

from nli_jax.cli.arguments import positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        metavar="NAME[/CONFIG]",
        help="shapenet_intrinsics, mesh_intrinsics, procedural_intrinsics, mit_intrinsics, genmit, "
        "iiw, iiw_simulated",
    )
    parser.add_argument(
        "--manual-dir",
        "--manual_dir",
        type=Path,
        metavar="DIR",
        help="your meshes, or the data set's download",
    )
    parser.add_argument(
        "--data-dir",
        "--data_dir",
        type=Path,
        metavar="DIR",
        help="where it goes (default: ~/tensorflow_datasets)",
    )
    rendered = parser.add_argument_group("rendered sets")
    rendered.add_argument(
        "--envmaps",
        type=Path,
        metavar="DIR",
        help="HDR or EXR maps (default: envmaps in the manual directory)",
    )
    rendered.add_argument("--size", type=positive, default=0, help="width and height")
    rendered.add_argument("--views", type=positive, default=0, help="views of each training object")
    rendered.add_argument(
        "--test-views", type=positive, default=0, help="views of each test object"
    )
    rendered.add_argument("--objects", type=positive, default=0, help="at most this many objects")
    rendered.add_argument(
        "--timeout",
        type=positive,
        metavar="SECONDS",
        help="skip a mesh that hangs for this long (default: 300)",
    )
    rendered.add_argument(
        "--beam",
        metavar="OPTIONS",
        help="render on Apache Beam with these options, as in --beam='--direct_num_workers=2'",
    )


def run(arguments: argparse.Namespace) -> None:
    from absl import logging

    from nli_jax.data.sets import prepare

    logging.set_verbosity(logging.ERROR)
    builder = prepare(
        arguments.name,
        arguments.data_dir,
        arguments.manual_dir,
        arguments.envmaps,
        size=arguments.size,
        views=arguments.views,
        objects=arguments.objects,
        test_views=arguments.test_views,
        timeout=arguments.timeout,
        beam_flags=None if arguments.beam is None else shlex.split(arguments.beam),
    )
    counts = ", ".join(
        f"{split.num_examples} {name}" for name, split in builder.info.splits.items()
    )
    print(f"{builder.data_dir}: {counts}")
