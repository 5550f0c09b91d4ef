"""Renders a small procedural set, and trains a narrow compact model on it. Nothing is downloaded.

It takes a few minutes on two cores, and reports its held-out errors beside the do-nothing baseline.
"""

from ml_collections import ConfigDict

from nli_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.sets = ("procedural_intrinsics/quickstart",)
    config.data.crop = 64
    config.data.paints = 512
    config.model.width = 0.5
    config.model.size = 96
    config.optimizer.learning_rate = 4e-3
    config.num_steps = 1200
    config.eval_every = 400
    return config
