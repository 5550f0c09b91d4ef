"""The networks. Each maps linear images [B, H, W, 3], and any masks [B, H, W], to `Layers`."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn

from nli_jax.errors import InputError
from nli_jax.models.compact import Compact
from nli_jax.models.direct_intrinsics import DirectIntrinsics
from nli_jax.models.mirror_link import MirrorLink

__all__ = ["Compact", "DirectIntrinsics", "MirrorLink", "build_model"]


def build_model(
    settings: Mapping[str, Any], axis_name: str | None = None, frozen_encoder: bool = False
) -> nn.Module:
    """The network that a config's `model` section describes.

    `axis_name` is the device axis over which batch statistics are averaged in training.
    """
    if frozen_encoder and settings["name"] != "mirror_link":
        raise InputError("freeze_encoder is for Mirror-Link only")
    if settings["name"] == "direct_intrinsics":
        return DirectIntrinsics(width=settings["width"])
    if settings["name"] == "compact":
        return Compact(width=settings["width"])
    if settings["name"] == "mirror_link":
        return MirrorLink(settings["variant"], settings["width"], axis_name, frozen_encoder)
    raise InputError(
        f"unknown network {settings['name']!r}: use compact, mirror_link or direct_intrinsics"
    )
