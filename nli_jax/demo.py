"""The page of `nli-jax demo`. Controls act on a small copy; only a download is edited in full."""

import contextlib
import html
import os
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from nli_jax.errors import InputError, needs_extra
from nli_jax.imaging.colour import SRGB_TRANSFER, encode_transfer
from nli_jax.imaging.decoding import decode
from nli_jax.imaging.layers import LAYER_NAMES, Layers
from nli_jax.imaging.reading import to_picture, with_mask
from nli_jax.imaging.resampling import fitted, resize
from nli_jax.imaging.sheet import layer_panels
from nli_jax.imaging.stored import Stored
from nli_jax.imaging.writing import lossless_suffix, to_pil
from nli_jax.inference.edit import apply_edit, edit_file, edit_weight
from nli_jax.inference.editing import Edit
from nli_jax.inference.model import load_model
from nli_jax.inference.photographs import decompose_files

_PREVIEW = 768
_ALL, _PICKED, _NONE = "everything", "the picked paint", "nothing"


class Photograph(NamedTuple):
    """`preview`, `layers` and `weight` are small; `shape` and `suffix` are the file's own."""

    path: Path
    mask: Path | None
    shape: tuple[int, ...]
    suffix: str
    preview: Stored
    layers: Layers
    weight: np.ndarray


def serve(model: str, port: int | None, browser: bool) -> None:
    """Until interrupted. Uploads and results are in a private folder, which then goes."""
    load_model(model).decompose(np.ones((8, 8, 3), "f4"), np.ones((8, 8), "f4"))
    if port and port > 65535:
        raise InputError(f"{port} is not a port")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="nli-jax-") as folder:
        os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_TEMP_DIR=folder)
        with needs_extra("demo"):
            import gradio as gr

        page = _page(gr, model, Path(folder))
        _, address, _ = page.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            inbrowser=browser,
            quiet=True,
            prevent_thread_lock=True,
            ssr_mode=False,
            mcp_server=False,
            footer_links=[],
            max_file_size="4gb",
            theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        )
        print(f"The demo is at {address}. Ctrl-C stops it.", flush=True)
        page.block_thread()


def _open(path: Path, mask: Path | None, model: str) -> Photograph:
    stored = decode(path).read_as(None)
    image, cover = with_mask(to_picture(stored, str(path)), mask, str(path))
    shape = fitted(cover.shape, _PREVIEW)
    layers = load_model(model).decompose(resize(image, shape), resize(cover, shape))
    cut_out = mask is None and stored.alpha is not None
    preview = Stored(
        encode_transfer(layers.compose(), SRGB_TRANSFER, np.uint8),
        np.rint(layers.mask * 255).astype(np.uint8) if cut_out else None,
    )
    weight = edit_weight(layers.mask, cut_out, None)
    return Photograph(path, mask, cover.shape, lossless_suffix(stored), preview, layers, weight)


def _changes(at: Any, part: str, colour: str, tolerance: float, *gloss: float) -> dict[str, Any]:
    changes: dict[str, Any] = dict(zip(("specular", "blur"), gloss, strict=True))
    if part == _ALL or (part == _PICKED and at):
        if colour.startswith("rgb"):  # The picker's own form, with fractions.
            numbers = colour.partition("(")[2].rstrip(")").split(",")[:3]
            colour = ",".join(str(round(float(number))) for number in numbers)
        changes |= {"recolour": colour, "tolerance": tolerance}
        changes |= {"at": at} if part == _PICKED else {}
    return changes


def _page(gr: Any, model: str, folder: Path) -> Any:
    @contextlib.contextmanager
    def shown_errors(*uploads: Path | str | None) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            message = str(error)
            for upload in filter(None, uploads):
                message = message.replace(str(upload), Path(upload).name)
            raise gr.Error(html.escape(message), print_exception=False) from None

    def load(path: str | None, mask: str | None) -> Iterator[tuple[Any, ...]]:
        yield (None,) * 7  # A file that fails must not leave the last one's layers up.
        if path:
            with shown_errors(path, mask):
                photograph = _open(Path(path), Path(mask) if mask else None, model)
            panels = layer_panels(photograph.layers.compose(), photograph.layers)
            yield photograph, None, None, None, *(panels[name] for name in LAYER_NAMES)

    def preview(photograph: Photograph | None, *controls: Any) -> Image.Image | None:
        if photograph is None:
            return None
        with shown_errors():
            wanted = Edit(**_changes(*controls))
            return to_pil(apply_edit(*photograph[-3:], wanted, photograph.path.name))

    def pick(click: gr.SelectData) -> tuple[Any, str]:
        return tuple(click.index), _PICKED

    def save(photograph: Photograph | None, *controls: Any) -> list[str]:
        if photograph is None:
            raise gr.Error("Drop in a photograph first.", print_exception=False)
        path, mask, shape, suffix = photograph[:4]
        changes, output = _changes(*controls), Path(tempfile.mkdtemp(dir=folder))
        if "at" in changes:
            zoom = np.divide(shape, photograph.weight.shape)[::-1]
            changes["at"] = tuple((np.add(changes["at"], 0.5) * zoom).astype(int))
        with shown_errors(path, mask):
            edit_file(
                path, edited := output / f"{path.stem}-edited{suffix}", mask, model, **changes
            )
            (layers,) = decompose_files([path], output, mask, model, "png", None)
            if isinstance(layers, InputError):
                raise layers
        return [str(edited), *map(str, sorted(layers.iterdir()))]

    with gr.Blocks(title="nli-jax", analytics_enabled=False, fill_width=True) as page:
        photograph, at = gr.State(), gr.State()
        picture = {"interactive": False, "buttons": ["fullscreen"], "format": "png"}
        gr.Markdown("## nli-jax: image = albedo \N{MULTIPLICATION SIGN} shading + specular")
        with gr.Row():
            with gr.Column(scale=1, min_width=300):
                upload = gr.File(label="Photograph", height=130, elem_id="photograph")
                with gr.Accordion("Mask: white on the object", open=False):
                    mask = gr.File(label="Mask", height=130, elem_id="mask")
                part = gr.Radio([_NONE, _ALL, _PICKED], value=_NONE, label="Recolour")
                colour = gr.ColorPicker("#1e6fd9", label="New paint")
                tolerance = gr.Slider(0.05, 1.5, Edit.tolerance, step=0.01, label="Tolerance")
                specular = gr.Slider(0, 4, 1, step=0.05, label="Highlights")
                blur = gr.Slider(0, 10, 0, step=0.1, label="Blur of the highlights")
                button = gr.Button("Save at full size", variant="primary")
                files = gr.File(label="Downloads", file_count="multiple", interactive=False)
            with gr.Column(scale=3):
                result = gr.Image(
                    label="Result: click to pick a paint", height=520, elem_id="result", **picture
                )
                with gr.Row():
                    panels = [
                        gr.Image(label=n, height=260, elem_id=n, **picture) for n in LAYER_NAMES
                    ]

        controls = [photograph, at, part, colour, tolerance, specular, blur]
        private = {"api_visibility": "private"}
        live = {"trigger_mode": "always_last", "show_progress": "hidden", **private}
        gr.on(
            [upload.change, mask.change],
            load,
            [upload, mask],
            [photograph, at, result, files, *panels],
            trigger_mode="always_last",
            **private,
        ).success(preview, controls, result, **live)
        gr.on([each.change for each in controls[1:]], preview, controls, result, **live)
        result.select(pick, None, [at, part], **live)
        colour.input(lambda part: _ALL if part == _NONE else part, part, part, **live)
        button.click(save, controls, files, **private)
    return page
