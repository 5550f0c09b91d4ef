"""Fine-tunes a model on MIT's ten training photographs, with their measured shading.

Name MIT's folder with --config.data.manual_dir, and another starting model with --config.init_from.
These photographs have no highlights, so the result forgets them. MIT is for research only.
"""

from ml_collections import ConfigDict

from nli_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.init_from = "default"
    config.data.sets = ("mit_intrinsics",)
    config.data.compose = "rendered"
    config.optimizer.update(name="adam", learning_rate=5e-5)
    config.batch_size = 8
    config.num_steps = 200
    return config
