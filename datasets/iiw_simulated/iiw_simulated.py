"""For `tfds build datasets/iiw_simulated`."""

from nli_jax.data import judged
from nli_jax.data.command import ForTfdsCommand


class IiwSimulated(ForTfdsCommand, judged.IiwSimulated):
    pass
