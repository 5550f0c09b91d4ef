"""Keeps a video's albedo still wherever the picture has changed in nothing but exposure."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nli_jax.imaging.layers import Array, Layers
from nli_jax.imaging.resampling import resize
from nli_jax.inference.detail import Rule, apply_rule
from nli_jax.inference.framing import View

_MEMORY_SECONDS = 2.0
_NOISE, _MOTION, _CUT = 0.04, 0.14, 0.2
"""Relative changes of a neighbourhood's colour, once the exposure is taken out."""
_LEEWAY = 1.4
"""A pixel's albedo stays within this factor of the frame's own, so motion leaves no trail."""


class _Past(NamedTuple):
    """Running means: of the rule, the view's image and the albedo in the rule's box."""

    rule: Rule
    image: np.ndarray
    albedo: np.ndarray


class Steadier:
    """Takes a video's frames in order. `white` is the value at which they clip."""

    def __init__(self, white: float) -> None:
        self._white, self._frames = white, 0
        self._past: _Past | None = None

    def __call__(
        self, rule: Rule, view: View, image: np.ndarray, mask: np.ndarray, seconds: float
    ) -> Layers:
        """`apply_rule`, for a frame that lasts `seconds`. The layers still add up to it."""
        rule, past = rule._replace(table=np.asarray(rule.table)), self._past
        self._frames += 1
        slow = max(-math.expm1(-seconds / _MEMORY_SECONDS), 1 / self._frames)
        if past and past.rule.box != rule.box:
            rule, past = rule._replace(gain=_mix(past.rule.gain, rule.gain, slow)), None
        if past:
            exposure, change = self._compare(past.image, view)
            if change[view.mask > 0].mean() > _CUT:
                past, self._frames = None, 1
        if not past:
            layers = apply_rule(rule, image, mask)
            self._past = _Past(rule, view.image, layers.albedo[rule.box])
            return layers

        moved = (ndimage.maximum_filter(change, 5) - _NOISE) / (_MOTION - _NOISE)
        weight = np.clip(moved * np.abs(moved), slow, 1)
        rule = rule._replace(
            table=_mix(past.rule.table, rule.table, weight),
            level=_mix(past.rule.level * exposure, rule.level, slow),
            gain=_mix(past.rule.gain, rule.gain, slow),
        )
        layers = apply_rule(rule, image, mask)
        albedo, shading, cover = (x[rule.box] for x in (layers.albedo, layers.shading, mask))
        fine = np.where(cover > 0, resize(weight[rule.window], cover.shape), 1)
        steady = _mix(past.albedo, albedo, fine[..., None].repeat(3, axis=-1))
        steady = np.minimum(np.maximum(steady, albedo / _LEEWAY), albedo * _LEEWAY)
        shading *= (albedo + 1e-12) / (steady + 1e-12)
        albedo[:] = steady
        seen = _mix(past.image * exposure, view.image, weight[..., None])
        self._past = _Past(rule, seen, steady)
        return layers

    def _compare(self, before: np.ndarray, view: View) -> tuple[float, np.ndarray]:
        """The exposure over the past one, and how much each pixel has changed."""
        inside = view.mask[::4, ::4] > 0
        now, then = (x[::4, ::4][inside].sum(axis=-1) for x in (view.image, before))
        lit = (now > 0.01) & (then > 0.01)
        gain = float(np.median(now[lit] / then[lit])) if lit.any() else 1.0
        before = before * gain
        # What either frame has clipped is no change.
        ceiling, floor = self._white * min(1, gain), 0.02 * now.sum() / max(1, len(now)) + 1e-6
        new, old = (
            np.minimum(np.moveaxis(x, -1, 0), ceiling, order="C") for x in (view.image, before)
        )
        change = (new - old) / (np.maximum(new, old).max(axis=0) + floor) * view.mask
        return gain, np.abs(ndimage.uniform_filter(change, 3, axes=(1, 2))).max(axis=0)


def _mix(old: Array, new: Array, weight: Array) -> Array:
    return old + (new - old) * weight
