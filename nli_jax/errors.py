"""The error that a user can put right."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """A file, argument or setting cannot be used. The message is one line that names the cause."""


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Round imports that a plain install lacks."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error.name} is not installed: it comes with nli-jax's `{extra}` extra "
            f"(pip install '.[{extra}]')"
        ) from None


@contextlib.contextmanager
def one_line_errors() -> Iterator[None]:
    """Ends a command with a message in place of a traceback, when the cause is not in our code."""
    try:
        yield
    except (InputError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
