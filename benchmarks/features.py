"""Times each feature, on small and large inputs, through the command and through Python.

python benchmarks/features.py PHOTOGRAPH [--only WORD]

A command is timed whole, on its second run; Python once warm. Memory is the command's peak.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
from PIL import Image

from nli_jax.imaging.colour import linear_to_srgb, srgb_to_linear
from nli_jax.imaging.video import open_video

COMMAND = Path(sys.executable).with_name("nli-jax")


def command(*arguments: object) -> str:
    for _ in range(2):
        start = time.perf_counter()
        process = subprocess.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
    return f"{time.perf_counter() - start:.2f} s | {usage.ru_maxrss / 1e6:.2f} GB"


def warm(function: str, *arguments: object, **options: object) -> str:
    """In a process of its own, since a child's peak memory would count this one's."""
    call = f"nli_jax.{function}(*{tuple(map(str, arguments))}, **{options})"
    script = f"import nli_jax, timeit; {call}; print(timeit.timeit(lambda: {call}, number=1))"
    return f"{float(subprocess.check_output([sys.executable, '-c', script])):.2f} s"


def write_clip(path: Path, photograph: Image.Image, frames: int) -> None:
    """A still scene, with noise, whose exposure drifts over one stop."""
    scene = srgb_to_linear(np.asarray(photograph.resize((640, 360)), np.float32) / 255)
    rng = np.random.default_rng(0)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "18"}, width=640, height=360)
        for index in range(frames):
            image = scene * 2 ** (np.sin(index / 12) / 2 - 0.5)
            pixels = linear_to_srgb(image) * 255 + rng.standard_normal(image.shape, np.float32)
            frame = av.VideoFrame.from_ndarray(
                pixels.round().clip(0, 255).astype(np.uint8), "rgb24"
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def flicker(path: Path) -> float:
    """A pixel's standard deviation over time, averaged, over the mean."""
    sums, count = np.zeros((2, 360, 640, 3)), 0
    with open_video(path) as video:
        for frame in video.frames():
            albedo = video.coding.decode(frame.values).astype(float)
            sums, count = sums + np.stack([albedo, albedo**2]), count + 1
    mean, squares = sums / count
    return np.sqrt(np.maximum(squares - mean**2, 0)).mean() / mean.mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photograph")
    parser.add_argument("--only", default="", help="only the rows whose name has this")
    arguments = parser.parse_args()

    def row(name: str, line: list[object], python: Callable[[], str] = str) -> None:
        if arguments.only in name:
            print(f"| {name} | {command(*line)} | {python()} |", flush=True)

    print("| feature | command | its memory | Python |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name, Image.open(arguments.photograph) as opened:
        out, photograph = Path(name), opened.convert("RGB")
        row("--help", ["--help"])
        paint = ["--recolour", "teal", "--near", "red", "--remove-highlights"]
        options = {"recolour": "teal", "near": "red", "specular": 0}
        for size in ((256, 256), (6000, 4000)):
            path, label = out / "photograph.jpg", "{}x{} JPEG".format(*size)
            photograph.resize(size).save(path, quality=92)
            for feature in ("decompose", "lightness"):
                row(
                    f"{feature}, {label}",
                    [feature, path, "-o", out],
                    functools.partial(warm, feature, path),
                )
            edit = functools.partial(warm, "edit_file", path, out / "edited.jpg", **options)
            row(f"edit, {label}", ["edit", path, "-o", out / "edited.jpg", *paint], edit)
        for frames in (25, 200):
            path, label = out / "clip.mp4", f"video of {frames} frames at 640x360"
            if arguments.only in f"decompose, edit, {label}":
                write_clip(path, photograph, frames)
            row(f"decompose, {label}", ["decompose", path, "-o", out])
            edit = functools.partial(warm, "edit_file", path, out / "edited.mp4", **options)
            row(f"edit, {label}", ["edit", path, "-o", out / "edited.mp4", *paint], edit)
        for suffix in ("safetensors", "onnx"):
            row(f"export, {suffix}", ["export", "default", "-o", out / f"model.{suffix}"])
        if (out / "clip").exists():
            print(f"\nThe albedo's flicker: {flicker(out / 'clip' / 'albedo.mp4'):.1%}")


if __name__ == "__main__":
    main()
