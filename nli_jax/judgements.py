"""Judgements of which of two points has the lighter paint, in IIW's form."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nli_jax.errors import InputError
from nli_jax.imaging.layers import Array

DELTA = 0.1
"""Two reflectances are equal unless one is more than 1 + DELTA times the other."""

DARKER = {1: "2", -1: "1", 0: "E"}
"""IIW's label for each order."""


class Pairs(NamedTuple):
    """A picture's judgements.

    Attributes:
        points: [..., N, 2, 2]: each pair's two (x, y)s, in fractions of the width and height.
        order: [..., N]: 1 where the first point is lighter, -1 where it is darker, and 0 for equal.
        weight: [..., N]: the confidence. Padding has 0.
    """

    points: Array
    order: Array
    weight: Array

    def pixels(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The points' rows and columns in an image of this shape: [N, 2] each."""
        y, x = self.points[..., 1], self.points[..., 0]
        rows, columns = (
            np.clip(np.floor(v * n), 0, n - 1) for v, n in ((y, shape[0]), (x, shape[1]))
        )
        return rows.astype(np.int32), columns.astype(np.int32)

    def log_ratios(self, reflectance: np.ndarray) -> np.ndarray:
        """Of the first point to the second, in a linear [H, W] or [H, W, C] reflectance."""
        if reflectance.ndim not in (2, 3) or not reflectance.size:
            raise InputError(f"the reflectance has shape {reflectance.shape}, not [H, W, 3]")
        values = np.atleast_3d(reflectance)[self.pixels(reflectance.shape)].astype(float)
        if not np.isfinite(values).all():
            raise InputError("the reflectance is NaN or infinite at a judged point")
        first, second = np.maximum(values.mean(axis=-1), 1e-10).T
        return np.log(first / second)


def parse_judgements(judgements: Mapping[str, Any]) -> Pairs:
    """The comparisons of one IIW file that count: with a label, a weight and opaque points."""
    orders = {label: order for order, label in DARKER.items()}
    rows = []
    try:
        points = {point["id"]: point for point in judgements["intrinsic_points"]}
        for each in judgements["intrinsic_comparisons"]:
            label, weight = str(each.get("darker")), float(each.get("darker_score") or 0)
            if (
                label not in orders
                or not 0 < weight < math.inf
                or each.get("compare_what", "R") != "R"
            ):
                continue
            pair = points[each["point1"]], points[each["point2"]]
            if all(point["opaque"] for point in pair):
                rows.append(
                    [*(float(p[axis]) for p in pair for axis in "xy"), orders[label], weight]
                )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"the judgements are not in IIW's format ({error!r})") from error
    table = np.reshape(rows, (-1, 6))
    if not (np.abs(table[:, :4] - 0.5) <= 0.51).all():
        raise InputError("the judgements have a point outside the picture: x and y are fractions")
    return Pairs(table[:, :4].reshape(-1, 2, 2), table[:, 4].astype(np.int8), table[:, 5])


def judge(log_ratios: Array, delta: Array = DELTA) -> Array:
    """The order that each ratio means."""
    xp = log_ratios.__array_namespace__()
    return xp.sign(log_ratios) * (xp.abs(log_ratios) > np.log(1 + delta))


def disagreement(log_ratios: Array, order: Array, weight: Array, delta: Array = DELTA) -> Array:
    """The share of the weight, along the last axis, that is judged wrongly; 0 if there is none."""
    total = weight.sum(axis=-1)
    return ((judge(log_ratios, delta) != order) * weight).sum(axis=-1) / (total + (total == 0))
