"""OBJ and MTL, through tinyobjloader."""

import dataclasses
import functools
import itertools
import posixpath
import re

import numpy as np
import tinyobjloader

from nli_jax.errors import InputError
from nli_jax.imaging.colour import srgb_to_linear
from nli_jax.rendering.loading.assets import Assets
from nli_jax.rendering.loading.polygons import triangulate
from nli_jax.rendering.mesh import NO_TEXTURE, Mesh
from nli_jax.text import decode_text

DEFAULT_COLOUR = 0.8
"""sRGB grey, for a face with no material."""


def read_obj(assets: Assets) -> Mesh:
    """Triangles with zero normals: an OBJ's own, and ShapeNet's above all, are often wrong."""
    text = _text(assets.mesh_bytes())
    config = tinyobjloader.ObjReaderConfig()
    config.triangulate = False
    reader = tinyobjloader.ObjReader()
    if not reader.ParseFromString(text, _material_text(text, assets), config):
        raise InputError(" ".join(reader.Error().split()))

    # Through lists: under NumPy 2, the parser's numpy_* accessors return wrong values.
    shapes = [
        (m.num_face_vertices, m.material_ids, m.vertex_indices(), m.texcoord_indices())
        for m in (shape.mesh for shape in reader.GetShapes())
    ]
    sizes, material, vertex, coordinate = (
        np.fromiter(itertools.chain.from_iterable(shape[column] for shape in shapes), np.int64)
        for column in range(4)
    )
    if not len(sizes):
        raise InputError("it has no faces")
    attributes = reader.GetAttrib()
    positions = np.array(attributes.vertices).reshape(-1, 3)
    if vertex.min() < 0 or vertex.max() >= len(positions):
        raise InputError("a face uses a vertex that the file does not have")
    triangles = triangulate(positions[vertex], sizes)
    vertex, coordinate = vertex[triangles], coordinate[triangles]
    material = material.repeat(sizes)[triangles[:, 0]]
    # The row at the end serves index -1, which is a corner with no coordinates.
    uv = np.array([*attributes.texcoords, 0, 0]).reshape(-1, 2)
    mapped = ((coordinate >= 0) & (coordinate < len(uv) - 1)).all(axis=1)

    materials = reader.GetMaterials()
    undefined = re.findall(r"material \[ '(.*)' \] not found", reader.Warning())
    assets.missing += [f"material {name}" for name in dict.fromkeys(undefined)]
    colours = np.array([*(m.diffuse for m in materials), [DEFAULT_COLOUR] * 3])[material][:, None]
    tints = np.array(attributes.colors).reshape(-1, 3)
    if len(tints) == len(positions) and (tints != 1).any():  # It gives white where there are none.
        tints = tints / 255 if tints.max() > 1.5 else tints
        colours = np.where(material[:, None, None] < 0, tints[vertex], colours)
    load = functools.cache(assets.texture)
    textures: list[np.ndarray] = []
    slots = np.full(len(materials) + 1, NO_TEXTURE, np.int32)
    for index in np.unique(material[mapped & (material >= 0)]):
        if (name := materials[index].diffuse_texname) and (texture := load(name)) is not None:
            slots[index] = len(textures)
            textures.append(texture)
    slot = np.where(mapped, slots[material], NO_TEXTURE)

    # map_Kd replaces Kd, which is often 0 beside it.
    colours = np.where(slot[:, None, None] == NO_TEXTURE, srgb_to_linear(colours.clip(0, 1)), 1)
    # Near the origin before it becomes float32: a survey's coordinates run to millions.
    corners = positions[vertex] - positions[vertex[0, 0]]
    mesh = Mesh.of(
        corners, np.zeros_like(corners), colours, uv[np.where(mapped[:, None], coordinate, -1)]
    )
    return dataclasses.replace(
        mesh, texture=np.stack([slot, slot], axis=1), textures=tuple(textures)
    )


def _material_text(text: str, assets: Assets) -> str:
    """All the libraries that an OBJ names. One name may hold spaces; one line may hold several."""
    libraries: list[str] = []
    for line in dict.fromkeys(re.findall(r"(?m)^[ \t]*mtllib[ \t]+(.*\S)", text)):
        twin = posixpath.splitext(posixpath.basename(assets.member))[0] + ".mtl"
        for names in ([line], line.split(), [twin]):
            if found := [data for name in names if (data := assets.find(name)) is not None]:
                libraries += map(_text, found)
                break
        else:
            assets.missing.append(line)
    return "\n".join(libraries)


def _text(data: bytes) -> str:
    """The text as the parser needs it, with continued lines joined."""
    text = decode_text(data).replace("\\\n", " ")
    # The parser would read 0,5 as 0.
    if "," in text:
        numbers = r"(?m)^[ \t]*(?:v|vt|Kd)[ \t].*,.*"
        text = re.sub(numbers, lambda line: re.sub(r"(?<=\d),(?=\d)", ".", line[0]), text)
    return text
