"""An experiment's settings: those of a Mirror-Link run, which all its runs start from, and more."""

from ml_collections import ConfigDict

from nli_jax.errors import InputError
from nli_jax.training.config import direct_intrinsics_recipe, paper_recipe

SCALES = ("paper", "small")


def experiment_config(name: str, scale: str) -> ConfigDict:
    """`scale` is "paper", for ShapeNet and an accelerator, or "small", for two cores."""
    if scale not in SCALES:
        raise InputError(f"unknown scale {scale!r}: use one of {', '.join(SCALES)}")
    config, direct = paper_recipe(), direct_intrinsics_recipe()
    with config.unlocked():
        config.experiment = {
            "name": name,
            "scale": scale,
            "seeds": 1,  # How many times table 1 trains Mirror-Link.
            "categories": ("car", "chair", "airplane", "sofa"),
            "mit": "",  # MIT's folder.
            "direct": {key: direct[key] for key in ("loss", "model", "batch_size", "optimizer")},
            # The paper does not say how long it fine-tunes.
            "decoder_steps": 100_000,
            "genmit": {"num_steps": 10_000, "rate": 0.1},  # The rate is a share of the first run's.
        }
    config.eval_examples = 0
    if scale == "small":
        config.data.update(sets=("mesh_intrinsics/all",), size=64, crop=64, views=14, test_views=7)
        config.model.update(width=0.25, size=64)
        config.optimizer.update(name="adam", learning_rate=1e-2, warmup=0.02, decay=0.7, clip=1.0)
        config.update(batch_size=8, num_steps=5000, checkpoint_every=1000, keep_checkpoints=1)
        config.experiment.update(seeds=3, decoder_steps=1500)
        config.experiment.genmit.update(num_steps=400, rate=0.25)
        config.experiment.direct.update(batch_size=8, model={"width": 0.5, "size": 64})
        config.experiment.direct.optimizer.update(config.optimizer.to_dict(), learning_rate=5e-4)
    return config
