"""Arithmetic on images as planes, [C, H, W]: a last axis of three is too short to vectorise."""

import jax
import jax.numpy as jnp

from nli_jax.imaging.layers import Array


def grey(planes: jax.Array) -> jax.Array:
    return (planes[0] + planes[1] + planes[2]) / 3


def raised(base: Array, power: Array) -> jax.Array:
    """For a base above 0. XLA vectorises this on a CPU, and `**` it does not."""
    return jnp.exp(power * jnp.log(base))


def mixed(matrix: Array, planes: jax.Array) -> jax.Array:
    """Each of the matrix's rows gives one mix of the planes."""
    first, *others = (column[:, None, None] * x for column, x in zip(matrix.T, planes, strict=True))
    return sum(others, first)


def gaussian_rows(distance: jax.Array, sigma: Array) -> jax.Array:
    """A matrix that averages, from each output's distance to each input."""
    # Cut off, because a CPU multiplies denormal numbers slowly.
    exponent = -0.5 * (distance / sigma) ** 2
    exponent -= exponent.max(axis=1, keepdims=True)
    weights = jnp.where(exponent > -8, jnp.exp(exponent), 0)
    return weights / weights.sum(axis=1, keepdims=True)


def blurred(planes: jax.Array, down: Array, across: Array) -> jax.Array:
    """[..., H, W] under a Gaussian. As two matrix products, any width costs the same."""
    rows, columns = (
        gaussian_rows(jnp.arange(size)[:, None] - jnp.arange(size), sigma)
        for size, sigma in zip(planes.shape[-2:], (down, across), strict=True)
    )
    return transformed(rows, planes, columns)


def transformed(rows: jax.Array, planes: jax.Array, columns: jax.Array) -> jax.Array:
    """`rows @ planes @ columns.T`, in a form that copies no planes."""
    return jnp.broadcast_to(rows, planes.shape[:-2] + rows.shape) @ (planes @ columns.T)
