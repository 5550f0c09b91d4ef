"""Fine-tunes a decomposition model's albedo on IIW's judgements, with the ranking loss.

Add `:simulated` to this file's name for judgements from `nli-jax simulate`. Name their folder with
--config.data.manual_dir, and another starting model with --config.init_from.
"""

from ml_collections import ConfigDict

from nli_jax.training.config import default_config, on_judgements


def get_config(source: str = "") -> ConfigDict:
    config = on_judgements(default_config(), source)
    config.update(init_from="default", num_steps=1000 if source else 5000)
    config.optimizer.update(name="adam", learning_rate=1e-4)
    return config
