"""The networks. Each maps linear images [B, H, W, 3], and any masks [B, H, W], to `Layers`."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn

from nli_jax.errors import InputError
from nli_jax.models.compact import Compact
from nli_jax.models.mirror_link import MirrorLink

__all__ = ["SIZE_STEP", "Compact", "MirrorLink", "build_model"]

SIZE_STEP = 32
"""Heights and widths must be multiples of this."""


def build_model(settings: Mapping[str, Any], axis_name: str | None = None) -> nn.Module:
    """The network that a config's `model` section describes.

    `axis_name` is the device axis over which batch statistics are averaged in training.
    """
    if settings["name"] == "compact":
        return Compact(width=settings["width"])
    if settings["name"] == "mirror_link":
        return MirrorLink(variant=settings["variant"], width=settings["width"], axis_name=axis_name)
    raise InputError(f"unknown network {settings['name']!r}: use 'compact' or 'mirror_link'")
