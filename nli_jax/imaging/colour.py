"""The sRGB transfer curve, for NumPy and JAX arrays alike."""

from nli_jax.imaging.layers import Array


def srgb_to_linear(encoded: Array) -> Array:
    """Decodes sRGB values >= 0."""
    xp = encoded.__array_namespace__()
    return xp.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(linear: Array) -> Array:
    """Encodes linear values >= 0."""
    xp = linear.__array_namespace__()
    return xp.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def luminance(linear: Array) -> Array:
    """Rec. 709 luminance: [..., 3] -> [...]."""
    return 0.2126 * linear[..., 0] + 0.7152 * linear[..., 1] + 0.0722 * linear[..., 2]
