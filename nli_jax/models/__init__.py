"""The networks. Each takes linear images [B, H, W, 3] and any masks [B, H, W].

A `Lightness` gives log reflectance, [B, H, W]. The others give `Layers`.
"""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn

from nli_jax.errors import InputError
from nli_jax.models.compact import Compact
from nli_jax.models.direct_intrinsics import DirectIntrinsics
from nli_jax.models.lightness import Lightness
from nli_jax.models.mirror_link import MirrorLink
from nli_jax.networks import LIGHTNESS

__all__ = ["Compact", "DirectIntrinsics", "Lightness", "MirrorLink", "build_model"]


def build_model(
    settings: Mapping[str, Any],
    axis_name: str | None = None,
    frozen_encoder: bool = False,
    dtype: str = "float32",
) -> nn.Module:
    """The network that a config's `model` section describes.

    `axis_name` is the device axis over which batch statistics are averaged in training.
    """
    name, width = settings["name"], settings["width"]
    if name == "mirror_link":
        return MirrorLink(settings["variant"], width, axis_name, frozen_encoder, dtype)
    if frozen_encoder:
        raise InputError("freeze_encoder is for Mirror-Link only")
    if name == "direct_intrinsics":
        return DirectIntrinsics(width, dtype)
    if name in ("compact", "compact2"):
        return Compact(width, dtype, first=name == "compact")
    if name in LIGHTNESS:
        return Lightness(name.removeprefix("lightness_"), width, dtype)
    known = ", ".join(("compact2", "compact", "mirror_link", "direct_intrinsics", *LIGHTNESS))
    raise InputError(f"unknown network {name!r}: use one of {known}")
