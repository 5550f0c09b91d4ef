"""Transfer curves and primaries. The sRGB curve takes NumPy and JAX arrays alike."""

import functools

import numpy as np

from nli_jax.imaging.layers import Array


def srgb_to_linear(encoded: Array) -> Array:
    """Decodes sRGB values >= 0."""
    xp = encoded.__array_namespace__()
    return xp.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(linear: Array) -> Array:
    """Encodes linear values >= 0."""
    xp = linear.__array_namespace__()
    return xp.where(linear <= 0.0031308, linear * 12.92, 1.055 * _root(linear, 2.4) - 0.055)


def _root(x: Array, degree: float) -> Array:
    """NumPy vectorises exp and log on more processors than it does a power."""
    xp = x.__array_namespace__()
    return xp.exp(xp.log(xp.maximum(x, 1e-30)) / degree)


def luminance(linear: Array) -> Array:
    """Rec. 709 luminance: [..., 3] -> [...]."""
    return 0.2126 * linear[..., 0] + 0.7152 * linear[..., 1] + 0.0722 * linear[..., 2]


def with_change(rgb: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Their sum. What lay outside sRGB's gamut, which no model saw, goes as the colour does."""
    if rgb.min() >= 0:
        return rgb + change
    size, step = (np.abs(x) @ np.ones((3, 1), np.float32) for x in (rgb, change))
    return rgb + change - np.minimum(rgb, 0) * np.minimum(step / (size + 1e-9), 1)


def oklab(linear: np.ndarray) -> np.ndarray:
    """Ottosson's perceptual L, a and b: [..., 3] -> [3, ...]."""
    cones = np.array(
        [[0.41222, 0.53633, 0.05145], [0.2119, 0.6807, 0.1074], [0.0883, 0.28172, 0.62998]], "f4"
    )
    axes = np.array(
        [[0.21045, 0.79362, -0.00407], [1.978, -2.42859, 0.45059], [0.0259, 0.78277, -0.80867]],
        "f4",
    )
    return np.tensordot(axes, _root(np.tensordot(cones, linear, (1, -1)), 3), 1)


SRGB_TRANSFER, LINEAR_TRANSFER, SRGB_PRIMARIES = 13, 8, 1
"""Video and HEIC files name their colours by such numbers, from ITU-T H.273."""

_PQ, _HLG = 16, 18
D65 = (0.3127, 0.3290)
_PRIMARIES = {
    5: (0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    6: (0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    12: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}


def decode_transfer(encoded: np.ndarray, transfer: int) -> np.ndarray:
    """0..1 to linear light, with a white sheet at 1. HDR curves go above that.

    BT.709's curve, like an unknown one, is taken as sRGB's: so a computer's screen shows it.
    """
    if transfer == _PQ:
        root = encoded ** (32 / 2523)
        ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
        return ratio ** (8192 / 1305) * (10000 / 203)
    if transfer == _HLG:
        upper = (np.exp((encoded - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(encoded <= 0.5, encoded**2 / 3, upper) / 0.26496256
    return encoded if transfer == LINEAR_TRANSFER else srgb_to_linear(encoded)


@functools.cache
def transfer_table(dtype: np.dtype, transfer: int) -> np.ndarray:
    """The linear value of each of an unsigned type's integers."""
    return decode_transfer(np.linspace(0, 1, np.iinfo(dtype).max + 1), transfer).astype(np.float32)


def encode_transfer(linear: np.ndarray, transfer: int, dtype: type) -> np.ndarray:
    """The integers that come nearest to linear values, to within a 2,000th of each."""
    bits = linear.astype(np.float32, copy=False).view(np.int32)
    return _encoding_table(np.dtype(dtype), transfer).take(bits >> 13, mode="clip")


@functools.cache
def _encoding_table(dtype: np.dtype, transfer: int) -> np.ndarray:
    """By a float's exponent and the first ten bits of its fraction, up to 64."""
    middles = ((np.arange(133 << 10, dtype=np.int32) << 13) + (1 << 12)).view(np.float32)
    levels = transfer_table(dtype, transfer)
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, middles).astype(dtype)


def chromaticities(primaries: int) -> np.ndarray:
    """x and y of red, green and blue: [3, 2]."""
    return np.reshape(_PRIMARIES.get(primaries, (0.64, 0.33, 0.30, 0.60, 0.15, 0.06)), (3, 2))


@functools.cache
def to_srgb_primaries(primaries: int) -> np.ndarray:
    """The matrix by which to multiply rows of linear RGB."""

    def to_xyz(code: int) -> np.ndarray:
        points = np.vstack([chromaticities(code), D65])
        *colours, white = np.column_stack([points, 1 - points.sum(axis=1)]) / points[:, 1:]
        return np.linalg.solve(np.transpose(colours), white)[:, None] * colours

    return (to_xyz(primaries) @ np.linalg.inv(to_xyz(SRGB_PRIMARIES))).astype(np.float32)
