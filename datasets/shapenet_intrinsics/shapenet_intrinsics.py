"""For `tfds build datasets/shapenet_intrinsics`."""

from nli_jax.data import rendered
from nli_jax.data.command import ForTfdsCommand


class ShapenetIntrinsics(ForTfdsCommand, rendered.ShapenetIntrinsics):
    pass
