"""The brightness at which a network sees an object, in training and afterwards."""

from nli_jax.imaging.layers import Array

MEAN_LEVEL = 0.3


def exposure_gain(image: Array, mask: Array) -> Array:
    """The factor that brings an image's mean in its mask to MEAN_LEVEL.

    [..., H, W, 3] and [..., H, W] -> [..., 1, 1, 1].
    """
    inside = mask[..., None]
    area, total = (x.sum(axis=(-3, -2, -1), keepdims=True) for x in (inside, image * inside))
    return MEAN_LEVEL * (3 * area + 1e-20) / (total + 1e-20)
