"""For `tfds build datasets/procedural_intrinsics`."""

from nli_jax.data import rendered
from nli_jax.data.command import ForTfdsCommand


class ProceduralIntrinsics(ForTfdsCommand, rendered.ProceduralIntrinsics):
    pass
