"""Times our renderer beside stock Mitsuba, and measures each one's error.

    python benchmarks/render.py --envmap FILE MESH... [--errors]

Our times are whole commands, with start-up, loading, all the layers and writing. Stock's are only
its two path-traced passes at 256 samples a pixel, once it is warm and its scene is built.
"""

import argparse
import dataclasses
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from nli_jax.data.catalogue import split_of
from nli_jax.rendering.lights import read_environment
from nli_jax.rendering.loading import load_mesh
from nli_jax.rendering.protocols import PAPER, Stage
from nli_jax.rendering.shot import Shot
from nli_jax.rendering.tracer import Quality, Renderer
from nli_jax.rendering.tracer.backend import SCALAR

VIEWS = 98
STOCK_VIEWS = 3
CONVERGED = 2048


def command_seconds(*arguments: object) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-c", "from nli_jax.cli import main; main()", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def our_seconds(mesh: Path, envmap: Path) -> tuple[float, float]:
    """A sample's cost through `render`, and through a build of two copies of the mesh."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "envmaps").mkdir()
        shutil.copy(envmap, folder / "envmaps")
        for name in [f"copy{n}" for n in range(9) if split_of(f"copy{n}") == "train"][:2]:
            shutil.copy(mesh, folder / f"{name}{mesh.suffix}")
        views = f"--views={VIEWS}"
        render = command_seconds("render", mesh, "--envmap", envmap, views, "-o", folder / "views")
        places = ("--manual-dir", folder, "--data-dir", folder / "built")
        return render / VIEWS, command_seconds("build", "mesh_intrinsics", views, *places) / (
            2 * VIEWS
        )


def stock_seconds(renderer: Renderer, shots: list[Shot]) -> float:
    """A sample's cost, less that of the same call with one path a pixel."""

    def seconds(samples: int) -> float:
        start = time.perf_counter()
        for shot in shots:
            renderer.render(shot, Quality(grid=1, stock_samples=samples))
        return (time.perf_counter() - start) / len(shots)

    renderer.render(shots[0], Quality(grid=1))
    seconds(1)
    return seconds(256) - seconds(1)


def errors(ours: Renderer, stock: Renderer, shots: list[Shot]) -> str:
    """Relative RMS errors, inside the mask.

    Both shadings are held against stock's converged one. Mitsuba has no Phong lobe, so each
    specular is held against its own tracer's converged one.
    """
    rows = []
    for shot in shots:
        other = dataclasses.replace(shot, seed=shot.seed + 1)
        fine = Quality(samples=CONVERGED, stock_samples=CONVERGED, highlight_samples=0)
        ours_fine, stock_fine = ours.render(other, fine), stock.render(other, fine)
        a, b = ours.render(shot, Quality()), stock.render(shot, Quality())
        inside = (a.mask == 1) & (b.mask == 1)
        pairs = [
            (a.shading, stock_fine.shading),
            (b.shading, stock_fine.shading),
            (a.specular, ours_fine.specular),
            (b.specular, stock_fine.specular),
        ]
        rows.append(
            [np.linalg.norm((x - y)[0, inside]) / np.linalg.norm(y[0, inside]) for x, y in pairs]
        )
    return "shading {:.1%} (stock {:.1%}), specular {:.1%} (stock {:.1%})".format(*np.mean(rows, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", nargs="+", type=Path, help="each whole in one file")
    parser.add_argument("--envmap", required=True, type=Path)
    parser.add_argument("--errors", action="store_true", help="measure errors, not times")
    arguments = parser.parse_args()
    environment = read_environment(arguments.envmap)
    for path in arguments.meshes:
        mesh, _ = load_mesh(path.parent, path.name)
        shots = [Stage(mesh, PAPER, 0).shot(view, environment) for view in range(STOCK_VIEWS)]
        ours, vectorised = Renderer(mesh), Renderer(mesh, stock=True)
        print(f"{path.name}, {len(mesh):,} triangles, {ours.name}:", flush=True)
        if arguments.errors:
            print(f"  {errors(ours, vectorised, shots[:2])}", flush=True)
            continue
        scalar, llvm = (stock_seconds(r, shots) for r in (Renderer(mesh, SCALAR), vectorised))
        print(f"  stock: scalar {scalar:.2f} s, vectorised {llvm:.2f} s a sample")
        for name, seconds in zip(
            ("render", "build"), our_seconds(path, arguments.envmap), strict=True
        ):
            print(
                f"  {name}: {seconds:.3f} s, {scalar / seconds:.0f}x and {llvm / seconds:.1f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
