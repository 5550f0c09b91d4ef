import functools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, optimize

from nli_jax import Layers
from nli_jax.losses import LOSSES, edge_weight, paper_loss, relative_loss, scale_invariant_mse

seeds = st.integers(0, 10_000)
with_gradient = jax.jit(jax.value_and_grad(scale_invariant_mse))


def images(seed, count, size=8):
    return np.random.default_rng(seed).random((count, 2, size, size, 3), np.float32)


@given(seeds, st.floats(1e-3, 1e3))
def test_the_closed_form_is_the_numerical_minimum_for_each_image(seed, gain):
    prediction, truth, weight = images(seed, 3)
    weight *= weight > 0.3
    minima = [
        optimize.minimize_scalar(
            lambda k, p=p, t=t, w=w: (w * (k * p - t) ** 2).sum() / (w > 0).sum()
        ).fun
        for p, t, w in zip(prediction.astype(float), truth, weight, strict=True)
    ]
    gains = np.float32([gain, 1])[:, None, None, None]
    assert scale_invariant_mse(prediction * gains, truth, weight) == pytest.approx(
        np.mean(minima), rel=1e-4
    )


@given(seeds)
def test_the_gradient_is_the_true_one(seed):
    prediction, truth, weight, direction = images(seed, 4)
    prediction *= 0.2
    nudge = 1e-3 * (direction - truth)
    above, below = (with_gradient(prediction + x, truth, weight)[0] for x in (nudge, -nudge))
    slope = (with_gradient(prediction, truth, weight)[1] * nudge).sum()
    assert slope == pytest.approx(float(above - below) / 2, rel=0.02)


@functools.partial(jax.jit, static_argnums=2)
@jax.value_and_grad
def total_with_gradient(found, truth, name):
    return sum(LOSSES[name](Layers(*found, truth.mask), truth, truth.compose()).values())


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize(("gain", "cover"), [(1, 0), (0, 1), (0, 0), (1e-30, 1), (1e-12, 1)])
def test_an_empty_mask_or_a_black_prediction_has_finite_gradients(name, gain, cover):
    layers = images(0, 6, 16)
    mask = np.full((2, 16, 16), cover, np.float32)
    truth = Layers(*layers[3:], mask)

    value, gradient = total_with_gradient(layers[:3] * np.float32(gain), truth, name)
    assert np.isfinite(value)
    assert np.isfinite(gradient).all()


def test_the_edge_weight_is_exp_of_the_sobel_magnitude():
    batch = images(0, 1)[0]
    plane = batch[1, ..., 2]
    sobel = np.hypot(*(ndimage.sobel(plane, axis, mode="nearest") for axis in (0, 1))) / 4
    np.testing.assert_allclose(edge_weight(batch)[1, ..., 2], np.exp(sobel), rtol=1e-5)
    assert edge_weight(batch * 1e6).max() < 5


def test_the_papers_loss_mixes_its_terms_as_the_supplement_says():
    mask = np.zeros((1, 8, 8))
    mask[:, :4] = 1
    ones = np.ones((1, 8, 8, 3))
    stripes = ones.copy()
    stripes[:, :, ::2] = 0
    wrong_outside = np.where(mask[..., None] > 0, 3, 100)
    terms = paper_loss(
        Layers(wrong_outside * ones, stripes / 2, 3 * ones, mask),
        Layers(ones / 4, 2 * ones, ones, mask),
        ones,
    )
    # At a mean shading of 0.5, the true albedo is 1.
    assert terms == pytest.approx({"albedo": 0.05 * 4, "shading": 0.125, "specular": 4}, abs=1e-5)


def test_the_relative_loss_forgives_scale_except_in_the_specular():
    truth = Layers(*images(0, 3, 16), np.ones((2, 16, 16)))
    doubled = Layers(*(2 * layer for layer in truth[:3]), truth.mask)
    terms = relative_loss(doubled, truth, truth.compose())
    assert max(terms["albedo"], terms["shading"]) < 2e-3
    assert terms["specular"] > 0.5


def test_caution_counts_only_an_excess_of_specular_that_would_show():
    ones = np.ones((1, 16, 16, 3), np.float32)
    truth = Layers(ones, ones, ones / 2, ones[..., 0])

    def raised_by(error):
        found = truth._replace(specular=truth.specular + error)
        plain, cautious = (relative_loss(found, truth, truth.compose(), x) for x in (0.0, 2.0))
        return cautious["specular"] / plain["specular"]

    assert raised_by(-0.4) == raised_by(0.02) == 1
    assert raised_by(2) == pytest.approx(3, rel=0.03)


def test_a_highlight_that_is_left_counts_against_the_paint_under_it():
    def left(peak):
        ones, specular = np.ones((1, 16, 16, 3), np.float32), np.zeros((1, 16, 16, 3), np.float32)
        specular[:, 8, 8] = peak
        truth = Layers(ones, ones, specular, ones[..., 0])
        return relative_loss(truth._replace(specular=0 * ones), truth, truth.compose())["specular"]

    assert left(0) == pytest.approx(0, abs=1e-6)
    assert left(8) > 2.5 * left(2)
