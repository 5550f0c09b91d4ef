"""The `nli-jax` command. Each subcommand imports what it needs only when it runs."""

import argparse
import contextlib
import os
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
    _keep_compilations()
    with one_line_errors():
        arguments.run(arguments)


def _keep_compilations() -> None:
    """Compiling is most of a short command's time, so a second run reuses the first one's."""
    import platformdirs

    folder = platformdirs.user_cache_path("nli-jax")
    with contextlib.suppress(OSError):
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            os.environ.update(
                JAX_COMPILATION_CACHE_DIR=str(folder),
                JAX_COMPILATION_CACHE_MAX_SIZE=str(200 << 20),
                JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
            )
