"""Puts SIGTERM and Ctrl-C off until the run has been saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Gives a list that gains each signal as it comes. A second Ctrl-C is not put off."""
    received: list[int] = []

    def note(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    mine = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, note) for number in _SIGNALS if mine}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
    if received:
        stop(received[0])


def stop(number: int) -> None:
    """Ends the program as the signal would have."""
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
