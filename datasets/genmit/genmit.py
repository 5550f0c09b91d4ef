"""For `tfds build datasets/genmit`."""

from nli_jax.data import photographed
from nli_jax.data.command import ForTfdsCommand


class Genmit(ForTfdsCommand, photographed.Genmit):
    pass
