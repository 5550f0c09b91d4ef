"""The 3x3 convolution layer. A CPU gets exact rewrites of it; other back ends get XLA's own."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from nli_jax.compiling import for_xla, settled
from nli_jax.models import cpu_convolution as cpu


class Conv(nn.Module):
    """One pixel of zeros on every side, as in Torch. It computes in its input's type."""

    channels: int
    stride: int = 1
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()

    @nn.compact
    def __call__(self, x: jax.Array | None, coarse: jax.Array | None = None) -> jax.Array:
        """`coarse` is half as large as `x`. It is upsampled, and its channels come first."""
        given = [each for each in (coarse, x) if each is not None]
        shape = 3, 3, sum(each.shape[-1] for each in given), self.channels
        kernel = self.param("kernel", self.kernel_init, shape).astype(given[0].dtype)
        bias = self.param("bias", nn.initializers.zeros, self.channels).astype(kernel.dtype)
        return (_convolve if for_xla.get() else _plain)(self.stride, x, coarse, kernel) + bias


def upsample(x: jax.Array) -> jax.Array:
    """Bilinear x2 with aligned corners: [B, H, W, C] -> [B, 2H, 2W, C]."""
    for axis in (1, 2):
        size = x.shape[axis]
        # Output 2i lies i / (2n - 1) before input i; the odd outputs mirror that.
        back = (jnp.arange(size) / (2 * size - 1)).reshape(size, *[1] * (3 - axis)).astype(x.dtype)
        even = x + (jnp.roll(x, 1, axis) - x) * back
        odd = x + (jnp.roll(x, -1, axis) - x) * back[::-1]
        x = jax.lax.collapse(jnp.stack([even, odd], axis + 1), axis, axis + 2)
    return x


def doubled(x: jax.Array) -> jax.Array:
    """`jax.image.resize`'s bilinear x2 of axes 1 and 2, without its transposed copies."""
    if not for_xla.get():
        return jax.image.resize(
            x, (x.shape[0], 2 * x.shape[1], 2 * x.shape[2], *x.shape[3:]), "bilinear"
        )
    for axis in (1, 2):
        cut = functools.partial(jax.lax.slice_in_dim, x, axis=axis)
        before = jnp.concatenate([cut(0, 1), cut(0, -1)], axis)
        after = jnp.concatenate([cut(1, None), cut(-1, None)], axis)
        halves = [0.75 * x + 0.25 * neighbour for neighbour in (before, after)]
        x = settled(jax.lax.collapse(jnp.stack(halves, axis + 1), axis, axis + 2))
    return x


def _plain(stride: int, x: Any, coarse: Any, kernel: jax.Array) -> jax.Array:
    if coarse is not None:
        x = upsample(coarse) if x is None else jnp.concatenate([upsample(coarse), x], axis=-1)
    layout = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(
        x, kernel, [stride] * 2, [(1, 1)] * 2, dimension_numbers=layout
    )


def _rewritten(stride: int, x: Any, coarse: Any, kernel: jax.Array) -> jax.Array:
    if coarse is None:
        return cpu.convolve(stride, x, kernel)
    first, rest = jnp.split(kernel, [coarse.shape[-1]], axis=2)
    y = cpu.convolve_upsampled(coarse, first)
    return y if x is None else y + cpu.convolve(stride, x, rest)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _convolve(stride: int, *inputs: Any) -> jax.Array:
    ours, theirs = (functools.partial(form, stride) for form in (_rewritten, _plain))
    return jax.lax.platform_dependent(*inputs, cpu=ours, default=theirs)


def _backward(stride: int, inputs: Any, cotangent: jax.Array) -> Any:
    def through(form: Callable[..., jax.Array]) -> Callable[[], Any]:
        return lambda: jax.vjp(functools.partial(form, stride), *inputs)[1](cotangent)

    return jax.lax.platform_dependent(cpu=through(_rewritten), default=through(_plain))


# Differentiating the choice itself would keep both forms' intermediate values.
_convolve.defvjp(lambda stride, *inputs: (_convolve(stride, *inputs), inputs), _backward)
