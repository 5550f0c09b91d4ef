"""For `tfds build datasets/mesh_intrinsics`."""

from nli_jax.data import rendered
from nli_jax.data.command import ForTfdsCommand


class MeshIntrinsics(ForTfdsCommand, rendered.MeshIntrinsics):
    pass
