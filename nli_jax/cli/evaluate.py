"""Score models on a benchmark."""

import argparse
from pathlib import Path

from nli_jax.cli.arguments import MODEL_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("benchmark", choices=("mit",))
    parser.add_argument(
        "--data", required=True, type=Path, metavar="DIR", help="the MIT Intrinsic Images"
    )
    parser.add_argument("--model", action="append", help=f"{MODEL_HELP}; may be repeated")
    parser.add_argument(
        "--split",
        choices=("train", "test"),
        default="test",
        help="choose between models on train only",
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="OUT",
        help="gets results.json and results.md",
    )


def run(arguments: argparse.Namespace) -> None:
    from nli_jax.evaluation.mit import evaluate_mit
    from nli_jax.evaluation.tables import markdown_table, write_results

    results = evaluate_mit(arguments.data, arguments.model or ["default"], arguments.split)
    write_results(arguments.output, results)
    print(markdown_table(results), end="")
