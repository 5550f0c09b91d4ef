"""The paper's table 3: Mirror-Link trained on each category, and tested on each.

Add `:small` to this file's name for a scale that suits two cores (docs/experiments.md).
"""

from ml_collections import ConfigDict

from nli_jax.experiments.config import experiment_config


def get_config(scale: str = "paper") -> ConfigDict:
    return experiment_config("table3", scale)
