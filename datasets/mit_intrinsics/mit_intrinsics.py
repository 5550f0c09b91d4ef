"""For `tfds build datasets/mit_intrinsics`."""

from nli_jax.data import photographed
from nli_jax.data.command import ForTfdsCommand


class MitIntrinsics(ForTfdsCommand, photographed.MitIntrinsics):
    pass
