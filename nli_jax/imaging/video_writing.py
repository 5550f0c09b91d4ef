"""Writes a video with another's size and timing, and if asked its sound."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from nli_jax.errors import InputError
from nli_jax.files import atomic, copy_file
from nli_jax.imaging.video import EXACT, Coding, Frame, Video

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_OPTIONS = {
    "libx264": {"crf": "14", "preset": "superfast"},
    "libx265": {"crf": "16", "preset": "superfast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"crf": "18", "b": "0", "deadline": "realtime", "cpu-used": "6"},
}
_PLAYABLE_IN_MP4 = ("aac", "mp3", "mp3float", "ac3", "eac3", "alac", "opus", "flac")


class Sound:
    """Carries every sound track over: as it is, where the new container can hold it."""

    def __init__(self, source: Video, container: Any) -> None:
        self._container, self._tracks = container, {}
        kind = container.format.name
        for track in source.container.streams.audio:
            if track.codec_context is None:  # A phone's spatial track, beside its stereo one.
                continue
            name = track.codec_context.codec.canonical_name
            kept = name in (_PLAYABLE_IN_MP4 if kind == "mp4" else container.supported_codecs)
            if kept and not (kind == "mov" and name in ("opus", "flac", "vorbis")):
                self._tracks[track.index] = container.add_stream_from_template(track), False
                continue
            codec, channels = (
                "libopus" if kind == "webm" else "aac",
                track.codec_context.layout.nb_channels,
            )
            stream = container.add_stream(codec, 48_000, layout=f"{channels}c")
            stream.codec_context.bit_rate = 96_000 * channels
            self._tracks[track.index] = stream, True

    def __call__(self, packet: Any) -> None:
        stream, recoded = self._tracks.get(packet.stream.index, (None, False))
        if recoded:
            for samples in [*packet.decode(), *[None] * (not packet.size)]:
                self._container.mux(stream.encode(samples))  # type: ignore[union-attr]
        elif stream and packet.size:
            packet.stream = stream
            self._container.mux(packet)


class Encoder:
    def __init__(self, source: Video, container: Any, coding: Coding, sound: bool) -> None:
        self._container, self._coding, self._durations = container, coding, dict[int, int]()
        codec = "libx265" if coding.deep else "libx264"
        codec = "libvpx-vp9" if container.format.name == "webm" else codec
        self._stream = container.add_stream(codec, source.rate, _OPTIONS[codec])
        self._stream.time_base = source.time_base
        context = self._stream.codec_context
        context.height, context.width = source.shape
        # Half-size colour, which every player takes, needs even sides.
        chroma = "yuv444p" if context.height % 2 or context.width % 2 else "yuv420p"
        context.pix_fmt = chroma + "10le" * coding.deep
        context.time_base, context.sample_aspect_ratio = source.time_base, source.aspect
        context.color_trc, context.color_primaries, context.colorspace, _ = coding
        context.color_range = av.video.reformatter.ColorRange.MPEG
        context.max_b_frames = 0  # Or MP4 would misstate the length of an uneven video.
        if codec == "libx265" and container.format.name != "matroska":
            context.codec_tag = "hvc1"  # The one that Apple's players take.
        self._time_base = source.time_base
        self.sound = Sound(source, container) if sound else lambda _: None

    def write(self, values: np.ndarray, when: Frame) -> None:
        """values: [H, W, 3], from `Coding.encode`."""
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(values), self._coding.rgb_format)
        frame.color_trc, frame.color_primaries = self._coding[:2]  # Or FFmpeg would convert them.
        frame = frame.reformat(
            format=self._stream.codec_context.pix_fmt,
            dst_colorspace=self._coding.matrix_name,
            dst_color_range=av.video.reformatter.ColorRange.MPEG,
            interpolation=EXACT,
        )
        frame.pts, frame.time_base = when.pts, self._time_base
        self._durations[when.pts] = when.duration
        self.encode(frame)

    def encode(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts, 0)
            self._container.mux(packet)


@contextlib.contextmanager
def write_video(path: Path, source: Video, coding: Coding, sound: bool) -> Iterator[Encoder]:
    """`path` appears only if all goes well."""
    with _container(path) as container:
        encoder = Encoder(source, container, coding, sound)
        yield encoder
        encoder.encode(None)


def copy_video(path: Path, source: Video) -> None:
    """The same pixels and sound, in the container that `path` names."""
    if path.suffix.lower() == source.path.suffix.lower():
        copy_file(source.path, path)
        return
    with _container(path) as container:
        if source.stream.codec_context.codec.canonical_name not in container.supported_codecs:
            raise InputError(
                f"{path} cannot hold {source.path} unchanged: end its name in {source.path.suffix}"
            )
        stream, sound = container.add_stream_from_template(source.stream), Sound(source, container)
        source.container.seek(source.container.start_time or 0)
        for packet in source.container.demux(source.stream, *source.container.streams.audio):
            if packet.stream is not source.stream:
                sound(packet)
            elif packet.size:
                packet.stream = stream
                container.mux(packet)


@contextlib.contextmanager
def _container(path: Path) -> Iterator[Any]:
    if path.suffix.lower() not in CONTAINERS:
        raise InputError(f"{path} must end in one of {', '.join(CONTAINERS)}")
    try:
        with (
            atomic(path) as partial,
            partial.open("w+b") as file,
            av.open(file, "w", CONTAINERS[path.suffix.lower()]) as container,
        ):
            yield container
    except (av.ArgumentError, av.ExternalError) as error:
        raise InputError(f"{path} could not be written: {error.strerror}") from error
