"""Optimisation barriers, and compiling a function so that they hold."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax

for_xla = contextvars.ContextVar("for_xla", default=True)


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """What is traced inside has no barriers, no rewrites for a CPU, and no choice of back end."""
    token = for_xla.set(False)
    try:
        yield
    finally:
        for_xla.reset(token)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def settled(values: Any) -> Any:
    """Worked out here and in this layout, and not again inside each of their users.

    Only on a CPU: a GPU is faster when XLA fuses as it likes.
    """
    return jax.lax.optimization_barrier(values) if for_xla.get() and on_cpu() else values


def jit_in_stages(function: Callable[..., Any], **options: Any) -> Any:
    """An outermost `jax.jit`. It starts the back end, so it is not for a module's top level.

    XLA on a CPU drops the barriers before it fuses, and then makes loops too large to vectorise.
    """
    flags = {"xla_disable_hlo_passes": "cse_barrier_expander"} if on_cpu() else {}
    return jax.jit(function, compiler_options=flags, **options)


staged = functools.cache(jit_in_stages)
"""The same, once for each function."""
