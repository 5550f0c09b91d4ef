"""Renders views of one mesh file into folders of images."""

import dataclasses
import json
import sys
from concurrent import futures
from pathlib import Path

import numpy as np
from tqdm import tqdm

from nli_jax.errors import InputError
from nli_jax.files import refuse_to_overwrite, write_text
from nli_jax.imaging.layers import LAYER_NAMES
from nli_jax.imaging.writing import write_image, write_images
from nli_jax.rendering.lights import random_sky, read_environment
from nli_jax.rendering.loading import load_mesh
from nli_jax.rendering.protocols import Protocol, Stage
from nli_jax.rendering.shot import Shot
from nli_jax.rendering.tracer import Render, Renderer


def render_views(
    mesh_file: Path,
    envmap: Path | None,
    output: Path,
    views: int,
    protocol: Protocol,
    seed: int = 0,
    file_format: str = "png",
) -> None:
    """Writes `output/000/` and so on: the image, its layers, the mask, and the shot as JSON."""
    if not mesh_file.is_file():
        raise InputError(f"{mesh_file} is {'a folder' if mesh_file.is_dir() else 'missing'}")
    seed %= 1 << 64
    environment = read_environment(envmap) if envmap else random_sky(np.random.default_rng(seed))
    # From the folder above the mesh's own, since ShapeNet v2 keeps textures in ../images.
    mesh_file = mesh_file.resolve()
    root = mesh_file.parent.parent
    mesh, missing = load_mesh(root, mesh_file.relative_to(root).as_posix())
    if missing:
        print(f"Missing, so plain colours are used: {', '.join(missing)}", file=sys.stderr)
    names = [f"{name}.{file_format}" for name in ("image", *LAYER_NAMES, "mask")]
    folders = [output / f"{view:03}" for view in range(views)]
    refuse_to_overwrite(
        filter(None, [envmap]), (folder / name for folder in folders for name in names)
    )
    stage = Stage(mesh, protocol, seed)
    renderer = Renderer(stage.mesh)

    def write(folder: Path, shot: Shot, render: Render) -> None:
        layers = render.layers()
        write_images(folder, dict(zip(names, (render.image(), *layers[:3]), strict=False)))
        write_image(folder / names[-1], layers.mask)
        camera = {"position": shot.camera.position.tolist(), "fov": shot.camera.fov}
        facts = {
            "version": 1,
            "camera": camera,
            "material": dataclasses.asdict(shot.material),
            "tracer": renderer.name,
        }
        write_text(folder / "shot.json", json.dumps(facts, indent=2) + "\n")

    # Each view is written while the next is traced.
    with futures.ThreadPoolExecutor(1) as writer:
        writing = writer.submit(lambda: None)
        for view, folder in enumerate(tqdm(folders, desc="Rendering", unit="view", disable=None)):
            shot = stage.shot(view, environment, 1 if envmap else 0.6 / environment.mean_luminance)
            render = renderer.render(shot, protocol.quality)
            writing.result()
            writing = writer.submit(write, folder, shot, render)
        writing.result()
