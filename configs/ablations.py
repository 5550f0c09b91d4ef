"""The supplement's table 1: Mirror-Link with fewer cross links or mirror links.

Add `:small` to this file's name for a scale that suits two cores (docs/experiments.md).
"""

from ml_collections import ConfigDict

from nli_jax.experiments.config import experiment_config


def get_config(scale: str = "paper") -> ConfigDict:
    return experiment_config("ablations", scale)
