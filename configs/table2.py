"""The paper's table 2: Mirror-Link on MIT, before and after fine-tuning on GenMIT.

Name MIT's folder with --config.experiment.mit.
Add `:small` to this file's name for a scale that suits two cores (docs/experiments.md).
"""

from ml_collections import ConfigDict

from nli_jax.experiments.config import experiment_config


def get_config(scale: str = "paper") -> ConfigDict:
    return experiment_config("table2", scale)
