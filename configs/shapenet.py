"""The paper's recipe: Mirror-Link on ShapeNet-intrinsics, 450,000 steps of four 256x256 images.

It needs the ShapeNet download (docs/data.md) and an accelerator. We have not run it at full scale.
"""

from ml_collections import ConfigDict

from nli_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.sets = ("shapenet_intrinsics/all",)
    config.data.crop = 256
    config.data.compose = "rendered"
    config.model.name = "mirror_link"
    config.loss = "paper"
    config.optimizer.update(
        name="adadelta", learning_rate=1.0, warmup=0.0, decay=0.0, weight_decay=0.0, clip=0.0
    )
    config.batch_size = 4
    config.num_steps = 450_000
    config.checkpoint_every = 2000
    config.eval_every = 10_000
    return config
