"""`nli_jax.edit` and `nli_jax.edit_file`: edited pixels go back into the form that they came in."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nli_jax.errors import InputError
from nli_jax.files import copy_file, refuse_to_overwrite
from nli_jax.imaging.bands import in_bands
from nli_jax.imaging.colour import with_change
from nli_jax.imaging.decoding import Source, decode, describe
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.reading import fitting_mask, to_picture, with_mask
from nli_jax.imaging.stored import Stored
from nli_jax.imaging.writing import check_picture_suffix, lossless_suffix, to_pil, write_stored
from nli_jax.inference.editing import Edit, Editor
from nli_jax.inference.inputs import Input, each_input, is_video, list_inputs, paths_of
from nli_jax.inference.model import DEFAULT, load_model

_NOT_FOUND = "{} has none of that paint to recolour: pick another, or raise the tolerance"


def edit(
    image: Source,
    mask: Source | None = None,
    model: str | os.PathLike[str] = DEFAULT,
    linear: bool | None = None,
    *,
    region: Source | None = None,
    **changes: Any,
) -> Any:
    """Recolours a photograph, or changes its gloss.

    Args:
        image, mask, model, linear: as for `decompose`, for one image.
        region: a mask that limits the edit.
        changes: `recolour`, `near`, `at`, `tolerance`, `specular` and `blur`: see `Edit`.

    Returns:
        For a PIL image, a PIL image with its profile. Otherwise an array of the input's type and
        in its colour space, with its alpha. Grey becomes RGB only when it is recoloured.
    """
    stored = _edit_picture(image, mask, region, model, linear, Edit(**changes))
    if isinstance(image, Image.Image):
        return to_pil(stored)
    pixels = stored.pixels()
    return pixels[..., 0] if pixels.shape[-1] == 1 and getattr(image, "ndim", 2) == 2 else pixels


def edit_file(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    mask: Source | None = None,
    model: str | os.PathLike[str] = DEFAULT,
    linear: bool | None = None,
    *,
    region: Source | None = None,
    **changes: Any,
) -> None:
    """`edit` from an image or video file to another, whose suffix gives its format."""
    path, output, wanted = Path(path), Path(output), Edit(**changes)
    given = [Path(x) for x in (path, mask, region) if isinstance(x, str | os.PathLike)]
    refuse_to_overwrite(given, [output])
    if is_video(path):
        _edit_video(path, output, mask, region, model, linear, wanted)
        return
    check_picture_suffix(output)
    stored = _edit_picture(path, mask, region, model, linear, wanted)
    if wanted.changes_nothing and _format(path) == _format(output):
        copy_file(path, output)  # A JPEG would lose a little in being saved again.
    else:
        write_stored(output, stored)


def edit_files(
    paths: Sequence[Path],
    folder: Path,
    mask: Path | None,
    model: str,
    linear: bool | None,
    region: Path | None,
    wanted: Edit,
) -> Iterator[Path | InputError]:
    """Yields each file as it is written into `folder`, or the reason why it could not be."""
    load_model(model)
    inputs = list_inputs(paths, mask)
    regions = {each.path: each for each in list_inputs(paths, region)}
    inputs = [each for each in inputs if each.path in regions]
    protected = [*paths_of(inputs), *paths_of(regions.values())]
    suffixes = (".png", ".tif", ".exr", ".mp4")
    refuse_to_overwrite(protected, (folder / f"{x.name}{s}" for x in inputs for s in suffixes))

    def work(each: Input) -> Path:
        options = each.mask(), regions[each.path].mask(), model, linear, wanted
        if is_video(each.path):
            _edit_video(each.path, output := folder / f"{each.name}.mp4", *options)
        else:
            stored = _edit_picture(each.path, *options)
            write_stored(output := folder / f"{each.name}{lossless_suffix(stored)}", stored)
        return output

    return each_input(work, inputs)


def apply_edit(
    stored: Stored, layers: Layers, weight: np.ndarray, wanted: Edit, name: str
) -> Stored:
    """`stored`, whose layers these are, with as much of the edit as `weight` gives each pixel."""
    editor = Editor(wanted)
    change = editor.change(layers, weight)
    if not editor.found:
        raise InputError(_NOT_FOUND.format(name))
    stored = stored if wanted.recolour is None else stored.in_colour()
    result = np.empty_like(stored.colour)

    def band(rows: slice) -> None:
        result[rows] = stored.changed(stored.colour[rows], change(rows))

    in_bands(band, result.shape)
    return stored._replace(colour=result)


def edit_weight(cover: np.ndarray, is_alpha: bool, region: np.ndarray | None) -> np.ndarray:
    """A cut-out's rim holds only the object's colour, so it is edited in full."""
    weight = (cover > 0).astype(np.float32) if is_alpha else cover
    return weight if region is None else weight * region


def _edit_picture(
    image: Source,
    mask: Source | None,
    region: Source | None,
    model: str | os.PathLike[str],
    linear: bool | None,
    wanted: Edit,
) -> Stored:
    name, trained, as_saved = describe(image), load_model(model), decode(image)
    stored = as_saved.read_as(linear)
    rgb, cover = with_mask(to_picture(stored, name), mask, name)
    part = None if region is None else fitting_mask(region, cover.shape, name, "region")
    if wanted.changes_nothing:
        return as_saved._replace(colour=as_saved.colour.copy(), linear=stored.linear)
    weight = edit_weight(cover, mask is None and stored.alpha is not None, part)
    if not weight.any():
        raise InputError(f"the region is wholly outside the mask of {name}")
    return apply_edit(stored, trained.decompose(rgb, cover), weight, wanted, name)


def _edit_video(
    path: Path,
    output: Path,
    mask: Source | None,
    region: Source | None,
    model: str | os.PathLike[str],
    linear: bool | None,
    wanted: Edit,
) -> None:
    from nli_jax.imaging.video import open_video  # FFmpeg is slow to load.
    from nli_jax.imaging.video_writing import copy_video, write_video
    from nli_jax.inference.clips import decompose_frames

    trained, editor = load_model(model), Editor(wanted)
    with open_video(path, linear) as video:
        part = None if region is None else fitting_mask(region, video.shape, str(path), "region")
        if wanted.changes_nothing:
            copy_video(output, video)
            return
        cover = None if mask is None else fitting_mask(mask, video.shape, str(path))
        with write_video(output, video, video.coding, sound=True) as encoder:
            for frame, _, layers in decompose_frames(trained, video, cover, encoder.sound):
                if frame.alpha is not None and frame.alpha.min() < 1:
                    raise InputError(f"{path} has transparency, which an edited video would lose")
                weight = edit_weight(layers.mask, False, part)
                change = editor.change(layers, weight, float(frame.duration * video.time_base))
                edited = with_change(video.coding.decode(frame.values), change(slice(None)))
                encoder.write(video.coding.encode(edited), frame)
            if not editor.found:
                raise InputError(_NOT_FOUND.format(path))


def _format(path: Path) -> str:
    return {".jpeg": ".jpg", ".tiff": ".tif"}.get(path.suffix.lower(), path.suffix.lower())
