"""Small meshes, maps and data-set folders for the tests."""

import io
import json
import zipfile

import imagecodecs
import numpy as np
from PIL import Image

from nli_jax.data import mit
from nli_jax.imaging.writing import write_image

RED, GREEN, BLUE = np.eye(3)

SQUARE = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
"""Faces 1 2 3 4 look towards +Z."""

CUBE = "".join(f"v {x} {y} {z}\n" for x in (0, 1) for y in (0, 1) for z in (0, 1)) + (
    "f 1 2 4 3\nf 5 7 8 6\nf 1 5 6 2\nf 3 4 8 7\nf 1 3 7 5\nf 2 6 8 4\n"
)

MATERIALS = "newmtl red\nKd 1 0 0\nnewmtl blue\nKd 0 0 1\nnewmtl grey\nKd 0.5 0.5 0.5\nd 0.3\n"


def png(pixels):
    """The bytes of a PNG of [H, W, 3] values in 0..1."""
    stream = io.BytesIO()
    Image.fromarray(np.uint8(np.asarray(pixels) * 255)).save(stream, "png")
    return stream.getvalue()


GREEN_PNG = png(np.tile(GREEN, (4, 4, 1)))


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def write_maps(folder, names=("dawn", "dusk")):
    for index, name in enumerate(names):
        sky = np.linspace(2, 0.1, 16)[:, None, None] * np.ones((16, 32, 3)) * (1, 1, 1 + index)
        write_image(folder / f"{name}.exr", sky)
    return folder


def write_shapenet(root):
    """Cars in v1's layout, chairs in v2's, and sofas in a zip; with two maps."""
    model = "mtllib model.mtl\nusemtl red\n" + CUBE
    for index in range(4):
        write_files(root / "02958343" / f"car{index}", {"model.obj": model, "model.mtl": MATERIALS})
    for index in range(3):
        files = {
            "models/model_normalized.obj": f"mtllib model_normalized.mtl\n{SQUARE}"
            "usemtl t\nf 1/1 2/2 3/3 4/4\nl 1 3\n",
            "models/model_normalized.mtl": "newmtl t\nKd 0 0 0\nmap_Kd ../images/texture0.jpg\n",
            "images/texture0.jpg": GREEN_PNG,
        }
        write_files(root / "ShapeNetCore.v2" / "03001627" / f"chair{index}", files)
    with zipfile.ZipFile(root / "04256520.zip", "w") as archive:
        for index in range(3):
            archive.writestr(
                f"04256520/sofa{index}/models/model_normalized.obj", model.replace("red", "blue")
            )
            archive.writestr(f"04256520/sofa{index}/models/model.mtl", MATERIALS)
    write_maps(root / "envmaps")
    return root


def write_mit(root):
    """MIT's layout and file format, with made-up pixels. Each object has a size of its own."""
    rng = np.random.default_rng(0)
    for index, name in enumerate(mit.SPLITS["train"] + mit.SPLITS["test"]):
        shape = (40, 48 + index % 2)
        mask = np.pad(np.ones((shape[0] - 8, shape[1] - 8)), 4)
        albedo = rng.uniform(0.2, 0.8, (*shape, 3)) * mask[..., None]
        shading = np.linspace(0.2, 0.9, shape[1]) * mask
        diffuse = albedo * shading[..., None]
        images = {"reflectance": albedo, "shading": shading, "mask": mask * 65025 / 65535}
        images |= {"original": diffuse * 1.1, "specular": diffuse * 0.1} | dict.fromkeys(
            mit.LIGHTS, diffuse
        )
        files = {
            f"{k}.png": imagecodecs.png_encode(np.uint16(np.rint(v * 65535)))
            for k, v in images.items()
        }
        write_files(root / "MIT-intrinsic" / "data" / name, files)
    return root


def judgements(points, comparisons):
    """IIW's JSON, from each point's (x, y, opaque) and each (first, second, darker, weight)."""
    return {
        "intrinsic_points": [
            {"id": 7 * i, "x": x, "y": y, "opaque": opaque}
            for i, (x, y, opaque) in enumerate(points)
        ],
        "intrinsic_comparisons": [
            {"point1": 7 * a, "point2": 7 * b, "darker": darker, "darker_score": weight}
            for a, b, darker, weight in comparisons
        ],
    }


IIW_IDS = ("100010", "100091", "100162", "11", "2", "30", "9")
"""In the split's order, which is not that of the numbers."""


def write_iiw(root):
    """The download's layout and oddities. The left is darker paint, and the top is in shade."""
    points = [(0.25, 0.25, True), (1.0, 0.25, True), (0.25, 1.0, True), (0.5, 0.5, False)]
    comparisons = [(0, 1, "1", 1.5), (0, 2, "E", 0.5), (0, 3, "2", 1), (1, 2, None, 1)]
    comparisons += [(1, 2, "1", None), (1, 2, "1", -0.2)]
    for index, name in enumerate(IIW_IDS):
        pixels = np.uint8([[60, 140], [75, 175]]).repeat(20, 0).repeat(24 + index % 2, 1)
        files = {
            f"{name}.png": imagecodecs.png_encode(np.dstack([pixels] * 3)),
            f"{name}.json": json.dumps(judgements(points, comparisons[2 * (name == "9") :])),
        }
        write_files(root / "iiw-dataset" / "data", files)
    return root
