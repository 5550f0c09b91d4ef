"""Compiles a function so that its optimisation barriers hold."""

import functools
from collections.abc import Callable
from typing import Any

import jax


def jit_in_stages(function: Callable[..., Any], **options: Any) -> Any:
    """An outermost `jax.jit`. It starts the back end, so it is not for a module's top level.

    XLA on a CPU drops the barriers before it fuses, and then makes loops too large to vectorise.
    """
    on_cpu = jax.default_backend() == "cpu"
    flags = {"xla_disable_hlo_passes": "cse_barrier_expander"} if on_cpu else {}
    return jax.jit(function, compiler_options=flags, **options)


staged = functools.cache(jit_in_stages)
"""The same, once for each function."""
