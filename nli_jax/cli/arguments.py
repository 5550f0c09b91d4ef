"""Arguments that several subcommands take."""

import argparse

MODEL_HELP = "'default', a training run's workdir, or an exported weights file"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
