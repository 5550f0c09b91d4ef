"""Hierarchical sparse coding: two dictionaries, learned with no labels, applied at three scales."""

import functools
from collections.abc import Callable

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

SCALES = (1, 2, 4)
ATOMS, SPARSITY = (64, 128), (3, 4)
_PATCH, _POOL = 5, 4


def omp(signals: jax.Array, dictionary: jax.Array, sparsity: int) -> jax.Array:
    """Batch orthogonal matching pursuit (Rubinstein, Zibulevsky and Elad, 2008).

    signals: [..., D]. dictionary: [K, D], with unit rows. The codes are [..., K].
    Only correlations with the atoms are updated; no residual is ever formed.
    """
    gram, correlations = dictionary @ dictionary.T, signals @ dictionary.T
    directions: list[jax.Array] = []
    chosen, amounts = [], []
    factor: list[list[jax.Array]] = []  # The rows of the chosen atoms' Cholesky factor.
    for _ in range(sparsity):
        best = jnp.abs(correlations).argmax(axis=-1, keepdims=True)
        row = [jnp.take_along_axis(direction, best, -1) for direction in directions]
        rest = 1 - sum((x**2 for x in row), jnp.zeros(best.shape))
        # An atom in the span of the others has nothing to add.
        inverse = jnp.where(rest > 1e-5, jax.lax.rsqrt(jnp.maximum(rest, 1e-5)), 0)
        overlap = sum(x * direction for x, direction in zip(row, directions, strict=True))
        directions.append((gram[best[..., 0]] - overlap) * inverse)
        amounts.append(jnp.take_along_axis(correlations, best, -1) * inverse)
        correlations = correlations - amounts[-1] * directions[-1]
        chosen.append(best)
        factor.append([*row, inverse])
    for i in reversed(range(sparsity)):
        later = sum(factor[j][i] * amounts[j] for j in range(i + 1, sparsity))
        amounts[i] = (amounts[i] - later) * factor[i][i]
    atoms = np.arange(len(dictionary))
    return jnp.asarray(sum(x * (atoms == best) for x, best in zip(amounts, chosen, strict=True)))


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def learn_dictionary(
    key: jax.Array, signals: jax.Array, atoms: int, sparsity: int, rounds: int = 20
) -> jax.Array:
    """The method of optimal directions: code, then solve for the atoms. [N, D] -> [atoms, D]."""

    def improve(dictionary: jax.Array, _: None) -> tuple[jax.Array, None]:
        codes = omp(signals, dictionary, sparsity)
        fitted = jnp.linalg.solve(codes.T @ codes + 1e-4 * jnp.eye(atoms), codes.T @ signals)
        # An atom that nothing uses starts again as a signal that is badly coded.
        worst = jax.lax.top_k(((signals - codes @ fitted) ** 2).sum(axis=-1), atoms)[1]
        used = (jnp.abs(codes) > 1e-6).sum(axis=0)[:, None] > 1
        return _unit(jnp.where(used, fitted, signals[worst])), None

    picks, noise = jax.random.split(key)
    start = jax.random.choice(picks, signals, (atoms,))
    start += 1e-3 * jax.random.normal(noise, start.shape)
    return jax.lax.scan(improve, _unit(start), length=rounds)[0]


class SparseCodes(nn.Module):
    """From a log image, [B, H, W, 3], to maps of features. It has no parameters."""

    @nn.compact
    def __call__(self, logs: jax.Array) -> list[jax.Array]:
        def coder(layer: int) -> Callable[[jax.Array], jax.Array]:
            size = (_PATCH**2 * 3, 9 * 2 * ATOMS[0])[layer]
            atoms = self.variable("dictionaries", f"layer{layer}", jnp.zeros, (ATOMS[layer], size))
            return lambda signals: _rectified(omp(signals, atoms.value, SPARSITY[layer]))

        first, second, maps = coder(0), coder(1), []
        for scale in SCALES:
            small = _pooled(logs, scale, "mean")
            codes = first(first_signals(small))
            # Saturated too: a faint edge is light and a strong one paint, which no line separates.
            maps += [codes, jnp.tanh(2 * codes), second(second_signals(codes))]
            maps.append(_pooled(small, 2 * _POOL, "mean"))
        return maps


def learn_dictionaries(
    key: jax.Array, logs: jax.Array, samples: int = 20_000
) -> dict[str, jax.Array]:
    """`SparseCodes`' dictionaries, from some log images."""

    @functools.partial(jax.jit, static_argnums=0)
    def draw(layer: int, first: jax.Array | None, key: jax.Array, image: jax.Array) -> jax.Array:
        found = [first_signals(_pooled(image[None], scale, "mean")) for scale in SCALES]
        if first is not None:
            found = [second_signals(_rectified(omp(x, first, SPARSITY[0]))) for x in found]
        signals = jnp.concatenate([x.reshape(-1, x.shape[-1]) for x in found])
        # Flat patches teach nothing, and the strongest would otherwise teach everything.
        strength = jnp.minimum(jnp.linalg.norm(signals, axis=-1), 0.5) + 1e-6
        count = -(-samples // len(logs) // (1 + layer))
        return _unit(jax.random.choice(key, signals, (count,), p=strength / strength.sum()))

    found: dict[str, jax.Array] = {}
    for layer in range(2):
        start, *keys = jax.random.split(jax.random.fold_in(key, layer), len(logs) + 1)
        parts = [draw(layer, found.get("layer0"), *each) for each in zip(keys, logs, strict=True)]
        signals = np.concatenate(parts)
        found[f"layer{layer}"] = learn_dictionary(start, signals, ATOMS[layer], SPARSITY[layer])
    return found


def first_signals(logs: jax.Array) -> jax.Array:
    """Every other pixel's patch, less its mean brightness."""
    patches = _patches(logs, _PATCH, 2)
    means = patches.mean(axis=-2, keepdims=True)
    # A little of the hue stays, or its size would leave the edges no atoms.
    hue = 0.3 * (means - means.mean(axis=-1, keepdims=True))
    return jax.lax.collapse(patches - means + hue, 3)


def second_signals(codes: jax.Array) -> jax.Array:
    """3x3 neighbourhoods of the first layer's strongest codes, with their contrast evened out."""
    patches = jax.lax.collapse(_patches(_pooled(codes, _POOL, "max"), 3, 1), 3)
    return patches * jax.lax.rsqrt((patches**2).sum(axis=-1, keepdims=True) + 0.1)


def _patches(x: jax.Array, size: int, stride: int) -> jax.Array:
    (height, width), reach = x.shape[1:3], (size // 2, size // 2)
    padded = jnp.pad(x, ((0, 0), reach, reach, (0, 0)), mode="edge")
    taps = np.ndindex(size, size)
    return jnp.stack(
        [padded[:, i : i + height : stride, j : j + width : stride] for i, j in taps], 3
    )


def _pooled(x: jax.Array, size: int, how: str) -> jax.Array:
    return einops.reduce(x, "b (h i) (w j) c -> b h w c", how, i=size, j=size)


def _rectified(codes: jax.Array) -> jax.Array:
    return nn.relu(jnp.concatenate([codes, -codes], axis=-1))


def _unit(rows: jax.Array) -> jax.Array:
    return rows / jnp.maximum(jnp.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)
