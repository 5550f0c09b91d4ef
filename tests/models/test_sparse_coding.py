import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import orthogonal_mp

from nli_jax.models.sparse_coding import learn_dictionary, omp

pursue = jax.jit(omp, static_argnums=2)


def atoms(rng, count, size):
    rows = rng.normal(size=(count, size))
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


@given(st.integers(0, 10_000), st.sampled_from([1, 2, 5]))
def test_batch_omp_gives_scikit_learns_codes(seed, sparsity):
    rng = np.random.default_rng(seed)
    dictionary, signals = atoms(rng, 40, 16), rng.normal(size=(30, 16))
    expected = orthogonal_mp(dictionary.T, signals.T, n_nonzero_coefs=sparsity).T
    np.testing.assert_allclose(pursue(signals, dictionary, sparsity), expected, atol=1e-4)


def test_a_flat_patch_or_an_exact_atom_needs_no_more_atoms():
    dictionary = atoms(np.random.default_rng(0), 40, 16)
    codes = pursue(np.stack([np.zeros(16), 3 * dictionary[7]]), dictionary, 5)
    np.testing.assert_allclose(codes, [np.zeros(40), 3 * np.eye(40)[7]], atol=1e-4)


def test_learning_finds_the_atoms_that_made_the_signals():
    rng = np.random.default_rng(0)
    true = atoms(rng, 12, 24)
    signals = np.einsum(
        "nk,nkd->nd", rng.normal(size=(1500, 2)), true[rng.integers(12, size=(1500, 2))]
    )
    found = learn_dictionary(jax.random.key(0), np.float32(signals), 16, 2)
    assert np.abs(true @ found.T).max(axis=1).min() > 0.98
