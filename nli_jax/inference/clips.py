"""Decomposes a video, a frame at a time."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent import futures
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from nli_jax.errors import InputError
from nli_jax.imaging.layers import LAYER_NAMES, Layers
from nli_jax.imaging.reading import fitting_mask
from nli_jax.imaging.sheet import write_sheet
from nli_jax.imaging.video import Coding, Frame, Video, open_video
from nli_jax.imaging.video_writing import write_video
from nli_jax.imaging.writing import record_scales
from nli_jax.inference.framing import frame
from nli_jax.inference.model import Model
from nli_jax.inference.steadying import Steadier

VIDEO_NAMES = tuple(f"{layer}.mp4" for layer in LAYER_NAMES)


def decompose_frames(
    model: Model,
    video: Video,
    fixed: np.ndarray | None,
    other: Callable[[Any], object] = lambda _: None,
) -> Iterator[tuple[Frame, np.ndarray, Layers]]:
    """Each frame, its linear image and its layers. `fixed` is one mask for all of them."""
    whole, steady = np.ones(video.shape, np.float32), Steadier(video.coding.peak)
    frames = tqdm(
        video.frames(other),
        video.path.name,
        video.stream.frames or None,
        leave=False,
        unit="frame",
        disable=None,
    )
    for each in frames:
        image = np.maximum(video.coding.decode(each.values), 0)
        cover = next(x for x in (fixed, each.alpha, whole) if x is not None)
        if not cover.any():  # The object has left the frame.
            yield each, image, Layers(image, np.ones_like(image), np.zeros_like(image), cover)
            continue
        # A view of the video's own shape, unless the box may change and so compile again.
        view = frame(image, cover, model.settings["size"], square=cover is each.alpha)
        seconds = float(each.duration * video.time_base)
        yield each, image, steady(model.rule(view), view, image, cover, seconds)


def decompose_video(
    model: Model, path: Path, mask: Path | None, linear: bool | None, folder: Path
) -> None:
    """Writes the layers as sRGB videos, and a sheet of the first frame that shows anything."""
    with open_video(path, linear) as video, contextlib.ExitStack() as stack:
        cover = None if mask is None else fitting_mask(mask, video.shape, str(path))
        peak, coding = video.coding.peak, Coding(deep=video.coding.deep)
        scales = (peak if mask else 1.0), 2 * peak, peak
        encoders = [
            stack.enter_context(write_video(folder / name, video, coding, sound=False))
            for name in VIDEO_NAMES
        ]

        def write(when: Frame, layers: Layers) -> None:
            # Shading past its scale goes to the albedo, which is dark there.
            shading = np.minimum(layers.shading, scales[1])
            fitted = layers.albedo * (layers.shading / shading), shading, layers.specular
            for encoder, layer, scale in zip(encoders, fitted, scales, strict=True):
                encoder.write(coding.encode(layer / scale), when)

        shown, writing = None, None
        background = stack.enter_context(futures.ThreadPoolExecutor(1))
        for when, image, layers in decompose_frames(model, video, cover):
            if writing:
                writing.result()
            writing = background.submit(write, when, layers)
            if layers.mask.any() and (shown is None or shown[0].max() < 0.05):
                shown = image, layers
        if not (writing and shown):
            raise InputError(f"the mask is empty: {path} is wholly transparent")
        writing.result()
    record_scales(folder, dict(zip(VIDEO_NAMES, scales, strict=True)))
    write_sheet(folder, *shown)
