"""The `nli-jax` command. Each subcommand imports what it needs only when it runs."""

import argparse
from collections.abc import Sequence

import nli_jax
from nli_jax.cli import build, decompose, demo, edit, evaluate, export, lightness, render, simulate
from nli_jax.errors import one_line_errors


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="nli-jax", description=nli_jax.__doc__)
    parser.add_argument("--version", action="version", version=nli_jax.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (decompose, edit, lightness, demo, render, build, simulate, evaluate, export):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    with one_line_errors():
        arguments.run(arguments)
