"""3x3 convolutions and their gradients, in the forms that XLA runs quickly on a CPU.

Its quick kernels take only a convolution with over 16 channels, an image no smaller than the
kernel, and no dilation; and they take matrix products. Everything here is turned into those,
with as few multiplications as pay.
Images are [B, H, W, C], and kernels [3, 3, inputs, outputs].
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import einops
import jax
import jax.numpy as jnp
import numpy as np

from nli_jax.compiling import settled

_THIN = 16
_REACH = (-1, 0, 1, 2)


def _values(terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at 0, 1, -1, 2, -2 and infinity."""
    return np.vstack([np.vander([0, 1, -1, 2, -2], terms, increasing=True), np.eye(terms)[-1]])


def _correlate(
    x: jax.Array, kernel: jax.Array, strides: tuple[int, int], *padding: tuple[int, int]
) -> jax.Array:
    layout = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(x, kernel, strides, padding, dimension_numbers=layout)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def convolve(stride: int, x: jax.Array, kernel: jax.Array) -> jax.Array:
    """`stride` is 1, or 2 for even sides."""
    return _forward(stride, x, kernel)


def _forward(stride: int, x: jax.Array, kernel: jax.Array) -> jax.Array:
    if min(x.shape[1:3]) < 3:
        return jnp.tensordot(_patches(stride, x), kernel.reshape(-1, kernel.shape[-1]), 1)
    if stride == 1 and _suits_winograd(x, *kernel.shape[2:]):
        return _winograd(x, kernel)
    # A thin layer works out several neighbours at once, as further channels.
    (inputs, outputs), width, run = kernel.shape[2:], x.shape[2] // stride, 1
    while max(inputs, run * outputs) <= _THIN and width % (2 * run) == 0 and width > 2 * run:
        run *= 2
    shifted = [_pad(kernel, 1, stride * i, stride * (run - 1 - i)) for i in range(run)]
    y = _correlate(x, jnp.concatenate(shifted, axis=-1), (stride, stride * run), (1, 1), (1, 1))
    return y.reshape(*y.shape[:2], -1, outputs)


def _suits_winograd(x: jax.Array, inputs: int, outputs: int) -> bool:
    """Enough channels to pay for transforming the image, and enough pixels for the kernel."""
    wide = inputs * outputs >= 14 * (inputs + outputs)
    return wide and x.shape[1] % 4 == 0 and math.prod(x.shape[:3]) >= 32 * 32


@jax.jit
def _winograd(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Four rows from six 1x3 convolutions in place of twelve (Lavin and Gray's F(4, 3))."""

    def mixed(matrix: np.ndarray, parts: Sequence[jax.Array]) -> list[Any]:
        pairs = (zip(row.tolist(), parts, strict=True) for row in matrix)
        return [sum(weight * part for weight, part in row if weight) for row in pairs]

    padded = settled(_pad(x, 1, 1, 1))
    rows = mixed(
        np.linalg.inv(_values(6)).T.round(12),
        [padded[:, i : i + x.shape[1] - 3 : 4] for i in range(6)],
    )
    taps = mixed(_values(3), list(kernel))
    products = (
        _correlate(a, b[None], (1, 1), (0, 0), (1, 1)) for a, b in zip(rows, taps, strict=True)
    )
    weights = _values(4)[..., None, None].astype(x.dtype)
    fours: Any = sum(y[:, :, None] * w for y, w in zip(products, weights, strict=True))
    return jax.lax.collapse(fours, 1, 3)


def _backward(
    stride: int, inputs: tuple[jax.Array, jax.Array], cotangent: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x, kernel = inputs
    mirrored = kernel[::-1, ::-1].swapaxes(2, 3)
    if stride == 1:
        to_input = _forward(1, cotangent, mirrored)
    else:  # Each of a 2x2 block's four pixels is a convolution of its own.
        padded = _pad(_pad(mirrored, 0, 0, 1), 1, 0, 1)
        four = einops.rearrange(padded, "(y i) (x j) o c -> y x o i j c", i=2, j=2)[
            ..., ::-1, ::-1, :
        ]
        blocks = _correlate(cotangent, jax.lax.collapse(four, 3), (1, 1), (0, 1), (0, 1))
        to_input = einops.rearrange(blocks, "b h w (i j c) -> b (h i) (w j) c", i=2, j=2)
    if stride == 1 and x.shape[1] * x.shape[2] >= 16 * 16:
        return to_input, _kernel_gradient(x, cotangent)
    to_kernel = jnp.einsum("bhwc,bhwd->cd", _patches(stride, x), cotangent)
    return to_input, to_kernel.reshape(kernel.shape)


convolve.defvjp(lambda stride, *inputs: (_forward(stride, *inputs), inputs), _backward)


def _patches(stride: int, x: jax.Array) -> jax.Array:
    """Each output's nine inputs, side by side."""
    (height, width), padded = x.shape[1:3], _pad(_pad(x, 1, 1, 1), 2, 1, 1)
    taps = [padded[:, i : i + height : stride, j : j + width : stride] for i, j in np.ndindex(3, 3)]
    return jnp.concatenate(taps, axis=-1)


def _kernel_gradient(x: jax.Array, cotangent: jax.Array) -> jax.Array:
    """Three shifts of the input across, times three of the cotangent down, give all nine taps.

    That is one matrix product an image, small enough to stay in the cache.
    """
    _, height, width, inputs = x.shape
    outputs = cotangent.shape[-1]

    def add_image(total: jax.Array, pair: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        wide, tall = _pad(pair[0], 1, 1, 1), _pad(pair[1], 0, 1, 1)
        across = jnp.concatenate([wide[:, j : j + width] for j in range(3)], axis=-1)
        down = jnp.concatenate([tall[2 - i : 2 - i + height] for i in range(3)], axis=-1)
        return total + jnp.einsum("hwc,hwd->cd", across, down), None

    start = jnp.zeros((3 * inputs, 3 * outputs), x.dtype)
    total, _ = jax.lax.scan(add_image, start, (x, cotangent))
    return total.reshape(3, inputs, 3, outputs).transpose(2, 0, 1, 3)


@jax.custom_vjp
def convolve_upsampled(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """The convolution of `upsample(x)`, with a quarter of the multiplications.

    Mixing channels commutes with upsampling, so each tap's matrix is applied to the small image.
    """
    padded = _pad(_pad(x, 1, 1, 1), 2, 1, 1)
    rows = [_spread([padded @ tap for tap in row], axis=2) for row in kernel]
    return _spread(settled(rows), axis=1)


def _upsampled_backward(
    inputs: tuple[jax.Array, jax.Array], cotangent: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x, kernel = inputs
    taps = _gather(settled(_gather(cotangent, axis=1)), axis=2)
    matrix = einops.rearrange(kernel, "i j c o -> (j i o) c")
    to_kernel = jnp.einsum("bhwc,bhwd->cd", x, taps)
    return taps @ matrix, einops.rearrange(to_kernel, "c (j i o) -> i j c o", i=3, j=3)


convolve_upsampled.defvjp(lambda *x: (convolve_upsampled(*x), x), _upsampled_backward)


def _spread(taps: Sequence[jax.Array], axis: int) -> jax.Array:
    """Upsamples three padded images along an axis, and adds them, shifted by -1, 0 and 1."""
    size = taps[0].shape[axis] - 2
    halves: list[Any] = [0, 0]
    for tap, offset in itertools.product(range(3), _REACH):
        shift, parity = divmod(offset - tap + 1, 2)
        part = jax.lax.slice_in_dim(taps[tap], 1 - shift, 1 - shift + size, axis=axis)
        halves[parity] += part * _share(np.arange(size) - shift, offset, size, axis, part.dtype)
    return jax.lax.collapse(jnp.stack(halves, axis + 1), axis, axis + 2)


def _gather(x: jax.Array, axis: int) -> jax.Array:
    """The transpose of `_spread`, with the three images side by side and not padded."""
    size, padded = x.shape[axis] // 2, _pad(x, axis, 2, 2)
    taps: list[Any] = [0, 0, 0]
    for tap, offset in itertools.product(range(3), _REACH):
        start = offset - tap + 3
        part = jax.lax.slice_in_dim(padded, start, start + 2 * size - 1, 2, axis)
        taps[tap] += part * _share(np.arange(size), offset, size, axis, part.dtype)
    return jnp.concatenate(taps, axis=-1)


def _share(index: np.ndarray, offset: int, size: int, axis: int, dtype: Any) -> np.ndarray:
    """How much of pixel `index` goes into the upsampled pixel `2 * index + offset`."""
    fine = 2 * index + offset
    weight = np.maximum(1 - np.abs(fine * (size - 1) / (2 * size - 1) - index), 0)
    return (weight * (fine >= 0) * (fine < 2 * size)).reshape(-1, *[1] * (3 - axis)).astype(dtype)


def _pad(x: jax.Array, axis: int, before: int, after: int) -> jax.Array:
    return jnp.pad(x, [(before, after) if a == axis else (0, 0) for a in range(x.ndim)])
