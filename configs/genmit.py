"""Fine-tunes a model on GenMIT, as the paper does: MIT's training objects under eleven lights.

Name MIT's folder with --config.data.manual_dir, and another starting model with --config.init_from.
GenMIT has no highlights, so a few renders stay in the mix. MIT is for research only.
"""

from ml_collections import ConfigDict

from nli_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.init_from = "default"
    config.data.sets = ("genmit", "procedural_intrinsics/close")
    config.data.update(weights=(0.5, 0.5), objects=60, paints=256, crop=160)
    config.tuned_size = 512  # Its own outputs are scored, and at 256 they lose MIT's detail.
    config.optimizer.learning_rate = 3e-4
    config.caution = 2.0
    config.num_steps = 250
    return config
