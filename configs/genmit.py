"""Fine-tunes a model on GenMIT, as the paper does: MIT's training objects under eleven lights.

Name MIT's folder with --config.data.manual_dir, and another starting model with --config.init_from.
GenMIT has no highlights, so the result forgets them. MIT is for research only.
"""

from ml_collections import ConfigDict

from nli_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.init_from = "default"
    config.data.sets = ("genmit",)
    config.data.compose = "rendered"
    config.optimizer.update(name="adam", learning_rate=5e-5)
    config.batch_size = 8
    config.num_steps = 400
    return config
