"""Save a run's newest checkpoint as a small weights file, or as ONNX."""

import argparse
from pathlib import Path

from nli_jax.cli.arguments import MODEL_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="FILE",
        help="a name that ends in .safetensors or .onnx",
    )


def run(arguments: argparse.Namespace) -> None:
    from nli_jax.inference.export import export_model

    export_model(arguments.model, arguments.output)
    print(arguments.output)
