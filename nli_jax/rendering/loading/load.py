"""From a mesh file to a surface that is ready to render."""

import dataclasses
from pathlib import Path, PurePosixPath

import numpy as np

from nli_jax.errors import InputError
from nli_jax.rendering.loading.assets import Assets
from nli_jax.rendering.loading.scenes import read_scene
from nli_jax.rendering.loading.wavefront import read_obj
from nli_jax.rendering.mesh import Mesh
from nli_jax.rendering.surface import agreeing_normals, crease_normals, merge_doubled_faces

MESH_SUFFIXES = (".obj", ".glb", ".gltf", ".ply")
MAX_FACES = 20_000_000


def load_mesh(root: Path, member: str) -> tuple[Mesh, list[str]]:
    """Reads the mesh at `member` in a folder or zip, and nothing outside `root`.

    Returns:
        The mesh, centred and of unit size; and the textures and material libraries that it names
        but that are missing, whose faces fall back to a plain colour.
    """
    suffix = PurePosixPath(member).suffix.lower()
    if suffix not in MESH_SUFFIXES:
        raise InputError(
            f"{root / member} is not a mesh: the formats are {', '.join(MESH_SUFFIXES)}"
        )
    assets = Assets(root, member)
    try:
        mesh = _cleaned(read_obj(assets) if suffix == ".obj" else read_scene(assets, suffix[1:]))
    except Exception as error:  # The parsers raise every kind of error on a damaged file.
        raise InputError(f"{root / member} cannot be read as a mesh: {error}") from error
    return mesh, assets.missing


def _cleaned(mesh: Mesh) -> Mesh:
    if len(mesh) > MAX_FACES:
        raise InputError(f"it has {len(mesh):,} faces, and the limit is {MAX_FACES:,}")
    if not np.isfinite(mesh.corners).all():
        raise InputError("it has vertices that are NaN or infinite")
    if (mesh.corners == mesh.corners[0, 0]).all() or not len(
        mesh := merge_doubled_faces(mesh.centred())
    ):
        raise InputError("none of its faces has any area")
    mesh = mesh.centred()
    normals = agreeing_normals(mesh.corners, mesh.normals)
    if (absent := ~mesh.normals.any(axis=(1, 2))).any():
        normals[absent] = crease_normals(mesh.corners[absent])
    return dataclasses.replace(mesh, normals=normals, uv=np.nan_to_num(mesh.uv, posinf=0, neginf=0))
