"""Splits a photograph of an object into albedo * shading + specular."""

import importlib
from typing import TYPE_CHECKING, Any

from nli_jax.errors import InputError
from nli_jax.imaging.layers import Layers

if TYPE_CHECKING:
    from nli_jax import losses, metrics, models
    from nli_jax.inference.decompose import decompose
    from nli_jax.inference.edit import edit, edit_file
    from nli_jax.inference.lightness import lightness

__version__ = "0.5.0"
__all__ = [
    "InputError",
    "Layers",
    "decompose",
    "edit",
    "edit_file",
    "lightness",
    "losses",
    "metrics",
    "models",
]
_HOMES = {"decompose": "decompose", "edit": "edit", "edit_file": "edit", "lightness": "lightness"}


def __getattr__(name: str) -> Any:
    """Imports JAX only when something needs it, which keeps `nli-jax --help` instant."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"nli_jax.inference.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"nli_jax.{name}")
    raise AttributeError(f"module 'nli_jax' has no attribute {name!r}")
