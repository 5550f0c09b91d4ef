"""Splits a photograph of an object into albedo * shading + specular."""

import importlib
from typing import TYPE_CHECKING, Any

from nli_jax.errors import InputError
from nli_jax.imaging.layers import Layers

if TYPE_CHECKING:
    from nli_jax import losses, metrics, models
    from nli_jax.inference.decompose import decompose

__version__ = "0.1.0"
__all__ = ["InputError", "Layers", "decompose", "losses", "metrics", "models"]


def __getattr__(name: str) -> Any:
    """Imports JAX only when something needs it, which keeps `nli-jax --help` instant."""
    if name == "decompose":
        return importlib.import_module("nli_jax.inference.decompose").decompose
    if name in __all__:
        return importlib.import_module(f"nli_jax.{name}")
    raise AttributeError(f"module 'nli_jax' has no attribute {name!r}")
