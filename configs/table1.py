"""The paper's table 1: Mirror-Link, DI* and Retinex on the rendered test set.

Add `:small` to this file's name for a scale that suits two cores (docs/experiments.md).
"""

from ml_collections import ConfigDict

from nli_jax.experiments.config import experiment_config


def get_config(scale: str = "paper") -> ConfigDict:
    return experiment_config("table1", scale)
