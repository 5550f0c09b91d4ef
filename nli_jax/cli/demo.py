"""Open a page on this computer that decomposes and edits a photograph."""

import argparse

from nli_jax.cli.arguments import MODEL_HELP, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="default", help=MODEL_HELP)
    parser.add_argument("--port", type=positive, help="default: the first free one from 7860")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(arguments: argparse.Namespace) -> None:
    from nli_jax.demo import serve

    serve(arguments.model, arguments.port, browser=not arguments.no_browser)
