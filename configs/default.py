"""The shipped model: the compact network, on procedural objects and on a folder of meshes.

docs/model.md has the commands, the cost and the errors.
"""

from ml_collections import ConfigDict

from nli_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.sets = ("procedural_intrinsics/photo", "mesh_intrinsics/photo")
    config.data.weights = (0.7, 0.3)
    config.num_steps = 10_000
    config.eval_every = 2500
    return config
