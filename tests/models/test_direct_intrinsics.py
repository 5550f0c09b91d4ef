import jax
import numpy as np

from nli_jax.models import DirectIntrinsics


def test_it_has_the_released_networks_size_and_answers_for_every_pixel():
    images = np.zeros((2, 64, 96, 3), np.float32)
    layers, variables = jax.eval_shape(
        DirectIntrinsics().init_with_output, jax.random.key(0), images
    )
    assert sum(p.size for p in jax.tree.leaves(variables)) == 3_064_934
    assert layers.albedo.shape == layers.shading.shape == images.shape
