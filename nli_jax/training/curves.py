"""TensorBoard's event files."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog


class Curves:
    """Writes at once: tensorboardX's own thread would die on a full disk, and hang the run."""

    def __init__(self, workdir: Path | None, first_step: int) -> None:
        """With no workdir, nothing is written."""
        self._writer = workdir and EventsWriter(str(workdir / "events"))
        # This hides what a killed run wrote after its last checkpoint.
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._write(step, summary=summary.scalar(name.replace(" ", "_"), value))

    def picture(self, step: int, name: str, picture: Image.Image) -> None:
        self._write(step, summary=summary.image(name, np.asarray(picture), dataformats="HWC"))

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _write(self, step: int, **content: Any) -> None:
        if self._writer:
            self._writer.write_event(Event(wall_time=time.time(), step=step, **content))
            self._writer.flush()


def read_curves(workdir: str | Path) -> dict[str, dict[int, float]]:
    """Every curve of a run, by its name and then by step."""
    curves: dict[str, dict[int, float]] = {}
    for path in sorted(Path(workdir).glob("events.out.tfevents.*")):
        data, start = path.read_bytes(), 0
        # A record is its length, a checksum, the event and a checksum. A killed run cuts the last.
        while (end := start + 16 + int.from_bytes(data[start : start + 8], "little")) <= len(data):
            event, start = Event.FromString(data[start + 12 : end - 4]), end
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    curves.setdefault(value.tag, {})[event.step] = value.simple_value
    return curves
