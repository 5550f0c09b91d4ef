"""The paper's recipe: Mirror-Link on ShapeNet-intrinsics, 450,000 steps of four 256x256 images.

It needs the ShapeNet download (docs/data.md) and an accelerator. We have not run it at full scale.
"""

from ml_collections import ConfigDict

from nli_jax.training.config import paper_recipe


def get_config() -> ConfigDict:
    return paper_recipe()
