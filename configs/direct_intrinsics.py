"""The paper's DI*: Direct Intrinsics, from random weights, on ShapeNet-intrinsics.

It needs the ShapeNet download (docs/data.md) and an accelerator. We have not run it at full scale.
"""

from ml_collections import ConfigDict

from nli_jax.training.config import direct_intrinsics_recipe


def get_config() -> ConfigDict:
    return direct_intrinsics_recipe()
