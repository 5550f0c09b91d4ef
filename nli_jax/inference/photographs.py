"""Decomposes image and video files into folders of layers."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from nli_jax.errors import InputError
from nli_jax.files import refuse_to_overwrite
from nli_jax.imaging.layers import LAYER_NAMES
from nli_jax.imaging.reading import read_input
from nli_jax.imaging.sheet import SHEET_FILE, write_sheet
from nli_jax.imaging.writing import SCALES_FILE, write_images, write_multilayer
from nli_jax.inference.inputs import Input, each_input, is_video, list_inputs, paths_of
from nli_jax.inference.model import Model, load_model

MULTILAYER_FILE = "layers.exr"


def decompose_files(
    paths: Sequence[Path],
    output: Path,
    mask: Path | None,
    model: str,
    file_format: str,
    linear: bool | None,
) -> Iterator[Path | InputError]:
    """Yields each input's folder as it is written, or the reason why it could not be."""
    trained, inputs = load_model(model), list_inputs(paths, mask)

    def files(each: Input) -> list[Path]:
        suffix = "mp4" if is_video(each.path) else file_format
        names = [f"{layer}.{suffix}" for layer in LAYER_NAMES] + [SHEET_FILE, SCALES_FILE]
        return [output / each.name / name for name in names + [MULTILAYER_FILE] * (suffix == "exr")]

    def decompose(each: Input) -> Path:
        if is_video(each.path):
            from nli_jax.inference.clips import decompose_video  # FFmpeg is slow to load.

            decompose_video(trained, each.path, each.mask(), linear, output / each.name)
        else:
            _decompose_photograph(trained, each, linear, output / each.name, file_format)
        return output / each.name

    refuse_to_overwrite(paths_of(inputs), (path for each in inputs for path in files(each)))
    return each_input(decompose, inputs)


def _decompose_photograph(
    model: Model, photograph: Input, linear: bool | None, folder: Path, file_format: str
) -> None:
    image, mask = read_input(photograph.path, photograph.mask(), linear)
    layers = model.decompose(image, mask)
    write_images(folder, {f"{x}.{file_format}": getattr(layers, x) for x in LAYER_NAMES}, mask)
    if file_format == "exr":
        write_multilayer(folder / MULTILAYER_FILE, image, layers)
    write_sheet(folder, image, layers)
