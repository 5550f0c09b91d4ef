import functools
import io

import jax
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from nli_jax.data import camera
from nli_jax.data.augmentation import as_photographed, as_rendered, compose_batch
from nli_jax.data.chances import Chances
from nli_jax.data.cropping import Cropper
from nli_jax.data.dice import Dice
from nli_jax.data.pipeline import Share, training_batches
from nli_jax.planes import blurred

NEVER = Chances._make([0.0] * len(Chances._fields))


@pytest.fixture(scope="module")
def copies(tiny_set):
    """One example, with 64 seeds."""
    one = next(iter(training_batches([tiny_set], (), Cropper([tiny_set], 32, 8), Share(1), 0)))
    return jax.tree.map(lambda x: x.repeat(64, axis=0), one)._replace(
        seed=np.arange(64, dtype="u4")
    )


@pytest.fixture(scope="module")
def compose(copies):
    @jax.jit
    def run(batch, chances):
        return compose_batch(functools.partial(as_photographed, chances=chances), batch)

    return lambda chances, batch=copies: jax.device_get(run(batch, chances))


def test_as_rendered_the_image_is_its_layers_over_the_background(copies):
    sample = jax.jit(functools.partial(compose_batch, as_rendered))(copies)
    inside = copies.render.mask == 1
    np.testing.assert_allclose(sample.image[inside], sample.truth.compose()[inside], rtol=1e-4)
    assert sample.image[copies.render.mask == 0].mean() > 0.01


def test_under_any_tone_curve_and_clipping_the_layers_add_up(compose, copies):
    image, _, truth = compose(Chances(tone_curve=1.0, gloss=1.0, zoom=0.0, jpeg=0.0))
    solid = ndimage.binary_erosion(copies.render.mask[0] == 1) & truth.mask.all(axis=0)
    error = np.abs(image - truth.compose())[:, solid].mean(axis=(1, 2))
    assert error.max() < 0.05 * image[:, solid].mean()
    assert len({round(float(x), 4) for x in truth.albedo[:, solid].mean(axis=(1, 2))}) > 50


def test_truth_is_known_only_where_the_network_is_shown_the_object(compose):
    image, mask, truth = compose(Chances())
    assert all(np.isfinite(x).all() and x.min() >= 0 for x in (image, *truth))
    assert (truth.mask <= mask).all()
    assert 8 < mask.all(axis=(1, 2)).sum() < 32
    assert (mask - truth.mask)[~mask.all(axis=(1, 2))].any()


def test_a_matte_object_has_no_specular_but_its_faint_haze(compose):
    assert not compose(NEVER).truth.specular.any()
    image, _, truth = compose(NEVER._replace(haze=1.0))
    share = (truth.specular * truth.mask[..., None]).sum((1, 2, 3))
    share /= (image * truth.mask[..., None]).sum((1, 2, 3))
    assert 0.005 < share.min() < share.max() < 0.05


@pytest.mark.parametrize("name", [x for x in Chances._fields if x not in ("markings", "plain")])
def test_each_chance_changes_the_samples(compose, name):
    base = NEVER._replace(gloss=float(name == "glaze"))
    before, after = (compose(chances) for chances in (base, base._replace(**{name: 1.0})))
    relit = np.abs(before.image - after.image).max(axis=(1, 2, 3)) > 1e-3
    assert (relit | (before.mask != after.mask).any(axis=(1, 2))).mean() > 0.5


def test_relief_is_shading_and_grain_is_paint(compose):
    plain, bumpy, grainy = (
        compose(NEVER._replace(**change)).truth for change in ({}, {"relief": 1.0}, {"grain": 1.0})
    )
    np.testing.assert_array_equal(bumpy.albedo, plain.albedo)
    assert np.abs(grainy.albedo - plain.albedo).mean() > 1e-3


def test_markings_are_paint_and_follow_only_a_lamp_that_is_off(compose, copies):
    def marked(batch):
        plain, spotted = (compose(NEVER._replace(markings=x), batch).truth for x in (0.0, 1.0))
        return np.abs(plain.albedo - spotted.albedo).max(axis=(1, 2, 3)) > 0.01

    dimmed = copies.render.shading.copy()
    dimmed[:, -1, :16] = 0
    other = copies._replace(render=copies.render._replace(shading=dimmed))
    before, after = (compose(NEVER, batch).image for batch in (copies, other))
    unlit = np.abs(before - after).max(axis=(1, 2, 3)) < 1e-4
    assert unlit.sum() > 5
    np.testing.assert_array_equal(marked(copies), unlit)


def test_a_plain_sample_has_no_lamps_and_keeps_its_light_in_any_colour(compose, copies):
    always = Chances(plain=1.0)
    np.testing.assert_array_equal(compose(always).image, compose(Chances()).image)

    lampless = copies.render.shading * np.float16([1, 0])[:, None, None, None]
    image, _, truth = compose(
        always, copies._replace(render=copies.render._replace(shading=lampless))
    )
    inside = copies.render.mask[0] == 1
    np.testing.assert_allclose(image[:, inside], truth.compose()[:, inside], rtol=1e-4)
    gains = truth.shading[:, inside] / lampless[:, 0][:, inside]
    assert (gains.std(axis=1) < 1e-3 * gains.mean(axis=1)).all()
    assert np.log(gains[:, 0, 0] / gains[:, 0, 2]).std() > 0.1


def test_a_sample_does_not_depend_on_its_place_in_the_batch(compose, copies):
    backwards = copies._replace(seed=copies.seed[::-1])
    np.testing.assert_allclose(
        compose(Chances(), backwards).image[::-1], compose(Chances()).image, atol=1e-5
    )


def test_an_empty_example_which_fills_a_last_batch_stays_finite(compose, copies):
    sample = compose(Chances(), jax.tree.map(np.zeros_like, copies))
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(sample))


def test_the_blur_is_scipys_away_from_the_rim():
    planes = np.random.default_rng(0).random((2, 40, 48), np.float32)
    expected = ndimage.gaussian_filter(planes, (0, 1, 2.5))
    inner = np.s_[:, 10:-10, 10:-10]
    np.testing.assert_allclose(blurred(planes, 1, 2.5)[inner], expected[inner], atol=5e-4)


def test_our_jpeg_does_as_much_harm_as_a_real_one(photograph):
    code = np.uint8(255 * np.sqrt(photograph[0][16:80, 16:80].clip(0, 1)))

    def real(quality):
        file = io.BytesIO()
        Image.fromarray(code).save(file, "JPEG", quality=quality)
        return np.std(np.asarray(Image.open(file), float) - code)

    planes = np.moveaxis(code, -1, 0) / np.float32(255)
    ours = jax.jit(lambda seed: camera.jpeg(Dice(seed, (64, 64)), planes))
    harm = [255 * np.std(ours(seed) - planes) for seed in range(8)]
    assert real(100) * 0.7 < min(harm) < max(harm) < real(50)
