"""The shipped model: the compact network, on procedural objects and on a folder of meshes.

`default.py:finish` is a short second run, after which less pale paint is taken for a highlight.
docs/model.md has the commands, the cost and the errors.
"""

from ml_collections import ConfigDict

from nli_jax.errors import InputError
from nli_jax.training.config import default_config


def get_config(stage: str = "") -> ConfigDict:
    if stage not in ("", "finish"):
        raise InputError(f"unknown stage {stage!r}: use finish, or nothing for the first run")
    config = default_config()
    config.data.sets = (
        "procedural_intrinsics/photo",
        "mesh_intrinsics/photo",
        "mesh_intrinsics/paper",
    )
    config.data.weights = (0.6, 0.2, 0.2)
    config.data.chances.plain = 0.9
    config.data.paints = 4096
    config.batch_size = 32
    config.num_steps = 6400
    config.optimizer.update(decay=0.8, weight_decay=0.1)
    config.eval_every = 3200
    if stage:
        config.update(init_from="runs/default", seed=1, num_steps=300, caution=2.0)
        config.optimizer.update(learning_rate=4e-4, warmup=0.05, decay=0.95)
        config.data.update(paints=512)
        config.data.chances.update(markings=0.6, blush=0.5, gloss=0.45)
    return config
