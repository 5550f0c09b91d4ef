"""Reads a video one upright frame at a time."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from nli_jax.errors import InputError
from nli_jax.imaging import colour
from nli_jax.imaging.decoding import check_file
from nli_jax.imaging.stored import unit_range

MAX_FRAME_PIXELS = 8192 * 8192

# Some of FFmpeg's formats are playlists, which would open other files or addresses.
_FORMATS = "mov,mp4,matroska,webm,avi,mpeg,mpegts,mpegvideo,flv,asf,ogg,gif,mxf,nut,yuv4mpegpipe"
BT709, _BT601, _UNSPECIFIED = 1, 6, 2
_MATRICES = {1: "ITU709", 4: "FCC", 7: "SMPTE240M", 9: "BT2020", 10: "BT2020"}


class Coding(NamedTuple):
    """What a video's numbers mean, by their H.273 codes. `deep` is for more than 8 bits."""

    transfer: int = colour.SRGB_TRANSFER
    primaries: int = colour.SRGB_PRIMARIES
    matrix: int = BT709
    deep: bool = False

    @property
    def peak(self) -> float:
        """The brightest linear value."""
        return round(float(colour.decode_transfer(np.ones(1), self.transfer)[0]), 4)

    @property
    def rgb_format(self) -> str:
        return "rgb48le" if self.deep else "rgb24"

    @property
    def matrix_name(self) -> str:
        return _MATRICES.get(self.matrix, "ITU601")

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Integer RGB to linear sRGB; negative outside its gamut."""
        rgb = colour.transfer_table(values.dtype, self.transfer).take(values)
        return rgb @ self._to_srgb if self._wide else rgb

    def encode(self, rgb: np.ndarray) -> np.ndarray:
        """Linear sRGB to integer RGB."""
        rgb = rgb @ np.linalg.inv(self._to_srgb) if self._wide else rgb
        return colour.encode_transfer(rgb, self.transfer, np.uint16 if self.deep else np.uint8)

    @property
    def _wide(self) -> bool:
        return (colour.chromaticities(self.primaries) != colour.chromaticities(BT709)).any()

    @property
    def _to_srgb(self) -> np.ndarray:
        return colour.to_srgb_primaries(self.primaries)


class Frame(NamedTuple):
    """values: [H, W, 3] integer RGB. alpha: [H, W] in 0..1, or None. Times are in `time_base`."""

    values: np.ndarray
    alpha: np.ndarray | None
    pts: int
    duration: int


class Video:
    """An open file. The size and the pixels' aspect are those of the upright picture."""

    def __init__(self, path: Path, container: Any, linear: bool | None) -> None:
        self.path, self.container = path, container
        still = av.stream.Disposition.attached_pic
        streams = [s for s in container.streams.video if not s.disposition & still]
        if not streams or streams[0].codec_context is None:
            raise InputError(f"{path} has no video that can be decoded")
        self.stream = streams[0]
        decoder = self.stream.codec_context
        if decoder.width * decoder.height > MAX_FRAME_PIXELS:
            size = f"{decoder.width}x{decoder.height}"
            raise InputError(f"{path} is {size}; a video's frame may have up to 8192x8192 pixels")
        decoder.thread_type = "AUTO"
        self.time_base: Fraction = self.stream.time_base
        self.rate: Fraction = self.stream.average_rate or self.stream.guessed_rate or Fraction(25)

        self._events = self._decode()
        self._seen = []
        for first in self._events:
            self._seen.append(first)
            if isinstance(first, av.VideoFrame):
                break
        else:
            raise InputError(f"{path} is truncated or damaged: it has no frame")
        self._stored_size = {"width": first.width, "height": first.height}
        self._turn = _turn(first)
        self.shape = self._turn(np.empty((first.height, first.width, 0))).shape[:2]
        aspect = self.stream.sample_aspect_ratio or Fraction(1)
        self.aspect = aspect if self._turn(np.empty((1, 2, 0))).shape[0] == 1 else 1 / aspect
        self._has_alpha = any(part.is_alpha for part in first.format.components)
        matrix = first.colorspace
        if matrix in (0, _UNSPECIFIED):  # As players guess it.
            matrix = BT709 if first.width >= 1280 or first.height > 576 else _BT601
        self.coding = Coding(
            colour.LINEAR_TRANSFER if linear else first.color_trc,
            first.color_primaries,
            matrix,
            first.format.components[0].bits > 8,
        )

    def frames(self, other: Callable[[Any], object] = lambda _: None) -> Iterator[Frame]:
        """Every frame, once. Packets of sound go to `other` as they come."""
        step, due, last = max(1, round(1 / (self.rate * self.time_base))), 0, None
        for event in itertools.chain(self._seen, self._events):
            if not isinstance(event, av.VideoFrame):
                other(event)
                continue
            # AVI and raw streams leave times out, or give them in decoding order.
            usable = event.pts is not None and (last is None or event.pts > last)
            last = event.pts if usable and self.container.format.name != "avi" else due
            assert last is not None
            due = last + (event.duration or step)
            yield Frame(*self._pixels(event), last, due - last)

    def _pixels(self, frame: Any) -> tuple[np.ndarray, np.ndarray | None]:
        with_alpha = "rgba64le" if self.coding.deep else "rgba"
        pixels = frame.to_ndarray(
            format=with_alpha if self._has_alpha else self.coding.rgb_format,
            src_colorspace=self.coding.matrix_name,
            src_color_range=frame.color_range,
            interpolation=DEEP if self.coding.deep else EXACT,
            **self._stored_size,
        )
        pixels = self._turn(pixels)
        return pixels[..., :3], unit_range(pixels[..., 3]) if self._has_alpha else None

    def _decode(self) -> Iterator[Any]:
        end = Fraction(0)
        for packet in self.container.demux(self.stream, *self.container.streams.audio):
            if packet.is_corrupt:
                raise InputError(f"{self.path} is truncated or damaged")
            if packet.size:
                end = max(end, ((packet.pts or 0) + (packet.duration or 0)) * packet.time_base)
            yield from packet.decode() if packet.stream is self.stream else [packet]
        # FFmpeg takes the end of a cut file for the end of the video.
        promised = Fraction(self.container.duration or 0, av.time_base)
        if end < 0.9 * promised - Fraction(1, 2) and not self.container.streams.subtitles:
            raise InputError(
                f"{self.path} is truncated: it ends after {float(end):.1f} of "
                f"its {float(promised):.1f} seconds"
            )


_HOW = av.video.reformatter.Interpolation
DEEP = _HOW.BILINEAR | _HOW.ACCURATE_RND
EXACT = DEEP | _HOW.FULL_CHR_H_INT
"""Without the last flag FFmpeg darkens 8-bit RGB by a level or two; with it, it garbles 16-bit."""


@contextlib.contextmanager
def open_video(path: Path, linear: bool | None = None) -> Iterator[Video]:
    """With `linear`, the values are linear whatever the file says."""
    check_file(path)
    try:
        # An open file, because FFmpeg would take a name such as "a:b.mp4" for an address.
        with (
            path.open("rb") as file,
            av.open(file, options={"format_whitelist": _FORMATS}) as box,
        ):
            yield Video(path, box, linear)
    except (av.InvalidDataError, av.EOFError, av.ArgumentError) as error:
        raise InputError(f"{path} is truncated, damaged or not a video") from error


def _turn(frame: Any) -> Callable[[np.ndarray], np.ndarray]:
    """What the frame's display matrix does to its pixels."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
    if abs(b) > abs(a):
        return lambda x: x.swapaxes(0, 1)[:: np.sign(b), :: np.sign(c) or 1]
    return lambda x: x[:: np.sign(d) or 1, :: np.sign(a) or 1]
