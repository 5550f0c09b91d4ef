import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import structural_similarity

from nli_jax import InputError
from nli_jax.data import mit
from nli_jax.metrics import dssim, lmse, mse

seeds = st.integers(0, 10_000)


def case(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random((45, 52, 3), np.float32)
    mask = rng.random((45, 52)) < 0.8
    mask[:22, :22] = False
    return truth * rng.uniform(0.2, 2, truth.shape).astype(np.float32), truth, mask


def scaled(p, t):
    return p * (p * t).sum() / (p * p).sum() if p.any() else p


@given(seeds)
def test_mse_and_dssim_match_numpy_and_scikit_image(seed):
    prediction, truth, mask = case(seed)
    t = truth * mask[..., None]
    p = scaled(prediction * mask[..., None], t)
    assert mse(prediction, truth, mask) == pytest.approx(((p - t)[mask] ** 2).mean(), rel=1e-4)
    settings = {
        "gaussian_weights": True,
        "use_sample_covariance": False,
        "data_range": 1,
        "channel_axis": -1,
    }
    similarity = structural_similarity(p, t, full=True, **settings)[1][5:-5, 5:-5][mask[5:-5, 5:-5]]
    assert dssim(prediction, truth, mask) == pytest.approx((1 - similarity.mean()) / 2, rel=1e-3)


@given(seeds, st.booleans())
def test_lmse_matches_a_loop_over_windows(seed, pure_red):
    prediction, truth, mask = case(seed)
    truth[..., 1:] *= not pure_red
    ratios = []
    for channel in range(1 if pure_red else 3):
        p, t = (x[..., channel] * mask for x in (prediction, truth))
        windows = [np.s_[y : y + 20, x : x + 20] for y in (0, 10, 20) for x in (0, 10, 20, 30)]
        error = sum(((scaled(p[w], t[w]) - t[w]) ** 2).sum() for w in windows)
        ratios.append(error / sum((t[w] ** 2).sum() for w in windows))
    assert lmse(prediction, truth, mask) == pytest.approx(np.mean(ratios), rel=1e-3)


@pytest.mark.parametrize("metric", (mse, lmse, dssim))
@given(seeds, st.floats(1e-8, 1e8))
def test_scale_does_not_matter_and_a_batch_scores_each_image(metric, seed, gain):
    prediction, truth, mask = case(seed)
    both = metric(
        np.stack([prediction * np.float32(gain), truth]),
        np.stack([truth] * 2),
        np.stack([mask] * 2),
    )
    np.testing.assert_allclose(both, [metric(prediction, truth, mask), 0], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("metric", (mse, lmse, dssim))
def test_empty_and_black_images_have_defined_scores(metric):
    prediction, truth, mask = case(0)
    assert metric(prediction, truth, mask & False) == 0
    assert metric(prediction, 0 * truth, mask) == pytest.approx(0, abs=1e-6)
    assert 0.2 < metric(0 * prediction, truth, mask) <= 1


def test_an_image_smaller_than_a_window_is_refused():
    prediction, truth, mask = (x[:10] for x in case(0))
    for metric in (lmse, dssim):
        with pytest.raises(InputError, match="smaller than"):
            metric(prediction, truth, mask)


@pytest.mark.parametrize(
    ("name", "albedo", "shading"),
    [
        ("cup2", (0.0951, 0.0168, 0.1663), (0.0800, 0.0033, 0.1508)),
        ("turtle", (0.0290, 0.1497, 0.2757), (0.0689, 0.0992, 0.4052)),
    ],
)
def test_the_do_nothing_baseline_matches_the_test_vectors(shared_data, name, albedo, shading):
    folder = shared_data / "mit" / name
    truth, image = mit.read_truth(folder), mit.read_image(folder, "diffuse")
    for expected, found, true in (
        (albedo, image, truth.albedo),
        (shading, np.ones_like(image), truth.shading),
    ):
        assert [m(found, true, truth.mask) for m in (mse, lmse, dssim)] == pytest.approx(
            expected, abs=1e-4
        )
