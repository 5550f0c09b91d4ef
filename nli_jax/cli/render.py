"""Render a mesh's image, albedo, shading, specular and mask."""

import argparse
from pathlib import Path

from nli_jax.cli.arguments import positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mesh", type=Path, metavar="MESH", help="an OBJ, glTF, GLB or PLY file")
    parser.add_argument(
        "--envmap",
        type=Path,
        metavar="FILE",
        help="a latitude-longitude HDR or EXR (default: a built-in sky)",
    )
    parser.add_argument("--views", type=positive, default=1, metavar="N")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="DIR",
        help="the views go in DIR/000/, DIR/001/, ...",
    )
    parser.add_argument(
        "--size", type=positive, default=256, help="width and height (default: 256)"
    )
    parser.add_argument(
        "--samples", type=positive, help="paths a pixel (default: 32, or 256 with no LLVM)"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--format", choices=("png", "exr"), default="png")
    beyond = parser.add_argument_group("beyond the paper's protocol")
    beyond.add_argument(
        "--lobe", choices=("phong", "ggx"), default="phong", help="ggx has a Fresnel term"
    )
    beyond.add_argument(
        "--lamps", type=int, choices=range(5), default=0, help="small lamps beside the map"
    )
    beyond.add_argument(
        "--ground", action="store_true", help="stand it on a ground plane, among neighbours"
    )
    beyond.add_argument("--candid", action="store_true", help="close views through varied lenses")


def run(arguments: argparse.Namespace) -> None:
    from nli_jax.rendering.protocols import Protocol
    from nli_jax.rendering.tracer import Quality
    from nli_jax.rendering.views import render_views

    quality = Quality(size=arguments.size)
    if count := arguments.samples:
        quality = Quality(quality.size, quality.grid, count, count, 8 * count)
    protocol = Protocol(
        quality, arguments.lobe, arguments.lamps, float(arguments.ground), arguments.candid
    )
    render_views(
        arguments.mesh,
        arguments.envmap,
        arguments.output,
        arguments.views,
        protocol,
        arguments.seed,
        arguments.format,
    )
