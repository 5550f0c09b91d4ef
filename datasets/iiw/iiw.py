"""For `tfds build datasets/iiw`."""

from nli_jax.data import judged
from nli_jax.data.command import ForTfdsCommand


class Iiw(ForTfdsCommand, judged.Iiw):
    pass
