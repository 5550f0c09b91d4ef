"""glTF, GLB and PLY, through trimesh."""

import io
from typing import Any

import numpy as np
import trimesh

from nli_jax.errors import InputError
from nli_jax.imaging.colour import srgb_to_linear
from nli_jax.rendering.loading.assets import Assets, decode_texture
from nli_jax.rendering.loading.wavefront import DEFAULT_COLOUR
from nli_jax.rendering.mesh import Mesh, merge


class _Resolver(trimesh.resolvers.Resolver):
    """Has trimesh ask `Assets` for buffers and textures."""

    def __init__(self, assets: Assets) -> None:
        self._assets = assets

    def get(self, key: str) -> bytes:
        if (data := self._assets.find(key)) is None:
            self._assets.missing.append(key)
            raise FileNotFoundError(f"{key} is missing")
        return data

    def write(self, name: str, data: Any) -> None:
        raise io.UnsupportedOperation("a mesh's folder is only read")

    def namespaced(self, namespace: str) -> "_Resolver":
        return self

    def keys(self) -> list[str]:
        return []


def read_scene(assets: Assets, file_type: str) -> Mesh:
    """Every node's triangles in world space. Normals are the file's, or zero where it has none."""
    stream = io.BytesIO(assets.mesh_bytes())
    scene: Any = trimesh.load_scene(stream, file_type, _Resolver(assets), process=False)
    textures: dict[int, np.ndarray] = {}
    parts = []
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        part = scene.geometry[name]
        if not isinstance(part, trimesh.Trimesh) or not len(part.faces):
            continue
        linear = transform[:3, :3]
        # A mirroring transform turns the winding round; glTF's front side stays the front.
        faces = part.faces[:, ::-1] if np.linalg.det(linear) < 0 else part.faces
        stored = part._cache["vertex_normals"]  # The property would make up smooth ones.
        normals = (
            np.zeros_like(part.vertices) if stored is None else stored @ np.linalg.pinv(linear)
        )
        colour, uv, image = _appearance(part.visual, faces, file_type)
        if image is not None and id(image) not in textures:
            textures[id(image)] = decode_texture(image)
        corners = (part.vertices @ linear.T + transform[:3, 3])[faces]
        parts.append(Mesh.of(corners, normals[faces], colour, uv, textures.get(id(image))))
    if not parts:
        raise InputError("it has no faces")
    return merge(parts)


def _appearance(visual: Any, faces: np.ndarray, file_type: str) -> tuple[Any, Any, Any]:
    """Linear corner colours, and corner coordinates with their PIL image (or None and None)."""
    colour = srgb_to_linear(np.array(DEFAULT_COLOUR))
    if visual.kind in ("vertex", "face"):
        colour = (
            visual.vertex_colors[faces] if visual.kind == "vertex" else visual.face_colors[:, None]
        )
        colour = colour[..., :3] / 255
        # glTF defines its colours as linear; scanners write sRGB into PLY.
        return (srgb_to_linear(colour) if file_type == "ply" else colour), None, None
    if visual.kind != "texture":
        return colour, None, None

    if file_type == "ply":
        image = visual.material.image
        # With no texture file, trimesh puts a 2x2 grey one in its place.
        colour, image = (1.0, image) if getattr(image, "format", None) else (colour, None)
    else:
        factor, image = visual.material.baseColorFactor, visual.material.baseColorTexture
        colour = np.ones(3) if factor is None else factor[:3] / 255
        if (tints := visual.vertex_attributes.get("color")) is not None:
            white = np.iinfo(tints.dtype).max if tints.dtype.kind == "u" else 1
            colour = colour * tints[faces][..., :3] / white
    if image is None or visual.uv is None:
        return colour, None, None
    return colour, visual.uv[faces], image
