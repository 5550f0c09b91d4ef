"""The shipped model: the compact network, on procedural objects and on a folder of meshes.

docs/model.md has the commands, the cost and the errors.
"""

from ml_collections import ConfigDict

from nli_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.sets = ("procedural_intrinsics/photo", "mesh_intrinsics/photo")
    config.data.weights = (0.7, 0.3)
    config.data.paints = 4096
    config.batch_size = 32
    config.num_steps = 4000
    config.optimizer.decay = 0.85
    config.eval_every = 1500
    return config
