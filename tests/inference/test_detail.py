"""What happens between a network's answer and the layers; here the answer is made up."""

import jax
import numpy as np
import pytest

from nli_jax import Layers
from nli_jax.imaging.resampling import resize
from nli_jax.inference.detail import Rule, apply_rule, fit_rule

ORANGE = np.float32([0.7, 0.25, 0.03])
SMALL = 256, 256


def disc(size, radius):
    distance = np.hypot(*(np.indices((size, size)) - size / 2 + 0.3))
    return np.float32(distance < radius)[..., None] * np.ones(3, np.float32)


def matte(image, specular):
    """The image less its highlight, when the network finds this specular at its own size."""
    small, ones = resize(image, SMALL), np.ones((*SMALL, 3), np.float32)
    answer = Layers(ones, ones, resize(specular, SMALL), ones[..., 0])
    table, level, _ = jax.jit(fit_rule, static_argnums=2)(small, answer, len(image) > len(small))
    rule = Rule(table, np.s_[0:256, 0:256], np.s_[:, :], float(level), 1.0)
    return image - apply_rule(rule, image, np.ones(image.shape[:2], np.float32)).specular


def test_a_sharp_highlight_in_a_large_photograph_leaves_no_ring():
    highlight = 0.4 * disc(1024, 21)
    image = ORANGE + highlight
    image[:20, :20] = 3  # So that the highlight is far from clipping.
    assert np.abs(matte(image, highlight) - ORANGE)[100:, 100:].max() < 0.03


@pytest.mark.parametrize("size", [256, 768])
def test_a_clipped_highlight_leaves_the_paint_round_it_and_no_grey_spot(size):
    highlight = disc(size, size / 30)
    image = np.minimum(ORANGE + 5 * highlight, 1)
    assert np.abs(matte(image, 0.7 * highlight) - ORANGE).max() < 0.1


def test_clipped_white_paint_is_not_painted_over():
    image = np.maximum(ORANGE, disc(256, 9))
    np.testing.assert_allclose(matte(image, 0.03 * image), 0.97 * image, atol=1e-5)
