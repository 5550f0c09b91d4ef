import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nli_jax import InputError
from nli_jax.losses import SHARPNESS, ranking_loss
from nli_jax.metrics import whdr
from tests.scenes import judgements


@given(st.integers(0, 10_000), st.sampled_from([0, 0.1, 0.5]), st.floats(1e-3, 1e3))
def test_whdr_equals_the_definition_written_out(seed, delta, gain):
    rng = np.random.default_rng(seed)
    reflectance = rng.random((7, 11, 3)) * (rng.random((7, 11, 1)) > 0.1)
    points = [(*rng.random(2), rng.random() > 0.2) for _ in range(12)]
    labels, weights = ["1", "2", "E", None], [None, -0.3, 0, 0.4, 1.7]
    comparisons = [
        (*rng.permutation(12)[:2], rng.choice(labels), rng.choice(weights)) for _ in range(60)
    ]
    wrong = total = 0
    for a, b, darker, weight in comparisons:
        if darker and weight and weight > 0 and points[a][2] and points[b][2]:
            l1, l2 = (
                max(1e-10, reflectance[int(y * 7), int(x * 11)].mean())
                for x, y, _ in (points[a], points[b])
            )
            said = "1" if l2 / l1 > 1 + delta else "2" if l1 / l2 > 1 + delta else "E"
            wrong, total = wrong + weight * (said != darker), total + weight
    assert whdr(reflectance * gain, judgements(points, comparisons), delta) == pytest.approx(
        wrong / total
    )


def test_only_judgements_of_reflectance_count_and_none_scores_zero():
    file = judgements([(0, 0, True), (1, 1, True)], [(0, 1, "1", 1)])
    assert whdr(np.ones((2, 2)), file) == 1
    file["intrinsic_comparisons"][0]["compare_what"] = "S"
    assert whdr(np.ones((2, 2)), file) == 0


@pytest.mark.parametrize(
    ("value", "file", "cause"),
    [
        (1, {}, "not in IIW's format"),
        (1, judgements([(0, 0, True)], [(0, 1, "1", 1)]), "not in IIW's format"),
        (1, judgements([(0, 0, True), (40, 9, True)], [(0, 1, "1", 1)]), "fractions"),
        (np.nan, judgements([(0, 0, True)], [(0, 0, "E", 1)]), "NaN"),
    ],
)
def test_what_cannot_be_scored_is_named(value, file, cause):
    with pytest.raises(InputError, match=cause):
        whdr(np.full((2, 2, 3), value), file)


@given(st.floats(-3, 3))
def test_the_ranking_loss_is_the_posters_and_an_equal_pair_enters_twice(margin):
    def loss(order):
        ratios = np.float32([[margin / SHARPNESS, 9]])
        return float(ranking_loss(ratios, np.array([[order, 0]]), np.float32([[0.5, 0]])))

    lighter, darker = np.log1p(np.exp([-margin, margin]))
    assert [loss(1), loss(-1), loss(0)] == pytest.approx(
        [lighter, darker, lighter + darker], rel=1e-4
    )
