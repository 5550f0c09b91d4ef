"""The report's pictures. Only those of the worst cases are kept, so memory stays flat."""

import base64
import heapq
import io
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image

from nli_jax.evaluation.benchmarks import Case
from nli_jax.imaging.layers import LAYER_NAMES, Layers
from nli_jax.imaging.resampling import fitted, resize
from nli_jax.imaging.sheet import panel, white

KEPT = 24
_PANEL = 224
_HEAT = np.array([[0, 0, 20], [90, 15, 110], [200, 55, 75], [250, 150, 10], [255, 255, 190]])


class Plate(NamedTuple):
    """One case's pictures, as data URIs: by row, then by column."""

    caption: str
    rows: Mapping[str, Mapping[str, str]]


class Gallery:
    def __init__(self) -> None:
        self._worst: list[tuple[float, int, Plate]] = []
        self._unranked: list[Plate] = []
        self._offered = 0

    def offer(self, badness: float | None, draw: Callable[[], Plate]) -> None:
        """Keeps a plate if it is among the worst so far. With no badness, it is always kept."""
        self._offered += 1
        if badness is None:
            self._unranked.append(draw())
        elif len(self._worst) < KEPT:
            heapq.heappush(self._worst, (badness, -self._offered, draw()))
        elif badness > self._worst[0][0]:
            heapq.heapreplace(self._worst, (badness, -self._offered, draw()))

    def plates(self) -> list[Plate]:
        return [plate for *_, plate in sorted(self._worst, reverse=True)] + self._unranked


def layer_plate(caption: str, case: Case, found: Mapping[str, Layers]) -> Plate:
    """Under the truth, each method's layers at their best scale, each beside its error."""
    shape = fitted(case.mask.shape, _PANEL)
    mask, inside = resize(case.mask, shape), case.mask > 0
    gain = 1 / white(case.image if case.glossy is None else case.glossy, case.mask)

    def picture(linear: np.ndarray, cover: np.ndarray = mask) -> str:
        return data_uri(panel(resize(linear, shape), cover))

    first = {"input": picture(case.image * gain, np.ones(shape))}
    rows: dict[str, dict[str, str]] = {"truth" if case.truth else "photograph": first}
    for layer in LAYER_NAMES:
        true = getattr(case.truth, layer, None)
        if true is not None:
            scale = gain if layer == "specular" else 1 / white(true, case.mask)
            first[layer] = picture(true * scale)
        for method, layers in found.items():
            row, x = rows.setdefault(f"{method} ", {}), getattr(layers, layer)
            if true is None:
                row[layer] = picture(x * (gain if layer == "specular" else 1 / white(x, case.mask)))
                continue
            if layer != "specular":
                p = x[inside].astype(float)
                x = x * np.float32((p * true[inside]).sum() / max((p * p).sum(), 1e-30))
            row[layer] = picture(x * scale)
            error = resize(np.abs(x - true).mean(axis=-1) * inside * scale, shape)
            row[f"{layer} error"] = data_uri(_heat(error * 4, mask))
    return Plate(caption, rows)


def data_uri(picture: Image.Image) -> str:
    stream = io.BytesIO()
    picture.save(stream, "webp", quality=90, method=0)
    return "data:image/webp;base64," + base64.b64encode(stream.getvalue()).decode()


def _heat(values: np.ndarray, mask: np.ndarray) -> Image.Image:
    colours = [np.interp(values, np.linspace(0, 1, len(_HEAT)), channel) for channel in _HEAT.T]
    return Image.fromarray(np.dstack([*colours, mask.clip(0, 1) * 255]).astype(np.uint8))
