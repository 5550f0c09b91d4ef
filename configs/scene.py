"""The supplement's tables 2 and 3: objects that hide and light each other, on a kitchen table.

Add `:small` to this file's name for a scale that suits two cores (docs/experiments.md).
"""

from ml_collections import ConfigDict

from nli_jax.experiments.config import experiment_config


def get_config(scale: str = "paper") -> ConfigDict:
    return experiment_config("scene", scale)
