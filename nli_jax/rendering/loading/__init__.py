"""Reads OBJ, glTF, GLB and PLY meshes, from a folder or a zip."""

from nli_jax.rendering.loading.load import MESH_SUFFIXES, load_mesh

__all__ = ["MESH_SUFFIXES", "load_mesh"]
