"""The brightness at which a network sees an object, in training and afterwards."""

from nli_jax.imaging.layers import Array

MEAN_LEVEL = 0.3


def exposure_gain(image: Array, mask: Array) -> Array:
    """The factor that brings an image's mean in its mask to MEAN_LEVEL: [H, W, 3], [H, W]."""
    return MEAN_LEVEL * (3 * mask.sum() + 1e-20) / ((image * mask[..., None]).sum() + 1e-20)
