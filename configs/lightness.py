"""Narihira et al.'s lightness on IIW: add `:hsc`, `:cnn` or `:imagenet` to this file's name.

Add `,simulated` after that for judgements from `nli-jax simulate`, at a scale that suits two cores.
Name the judgements' folder with --config.data.manual_dir. docs/lightness.md has the errors.
"""

from ml_collections import ConfigDict

from nli_jax.training.config import lightness_recipe, on_judgements


def get_config(options: str = "cnn") -> ConfigDict:
    features, _, source = options.partition(",")
    config = on_judgements(lightness_recipe(features), source)
    if source:
        config.num_steps = {"hsc": 2000, "cnn": 6000, "imagenet": 2000}[features]
        config.model.width = 0.5 if features == "cnn" else 1.0
    return config
