import jax
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

import nli_jax
from nli_jax import InputError, metrics
from nli_jax.imaging.resampling import resize
from nli_jax.inference.model import DEFAULT_WEIGHTS, load_model
from nli_jax.inference.weights import write_weights
from nli_jax.models import MirrorLink
from nli_jax.rendering.lights import Environment, Light, lamp
from nli_jax.rendering.shapes import grid_mesh, sphere_points
from nli_jax.rendering.shot import Camera, Material, Shot
from nli_jax.rendering.tracer import Quality, Renderer


def assert_promises_kept(layers, image, mask):
    for layer in layers:
        assert layer.dtype == np.float32
        assert layer.shape[:2] == mask.shape
        assert layer.min() >= 0
    np.testing.assert_allclose(layers.compose(), image, rtol=1e-5, atol=1e-6 * image.max())
    assert layers.albedo[mask > 0].max() <= 1
    np.testing.assert_array_equal(layers.albedo[mask == 0], image[mask == 0])
    assert (layers.shading[mask == 0] == 1).all()
    assert (layers.specular[mask == 0] == 0).all()


@given(
    st.integers(1, 700), st.integers(1, 700), st.sampled_from([0, 1e-6, 1, 1e5]), st.integers(0, 2)
)
@example(1, 1, 1, 0)
@example(1, 3000, 1, 1)
def test_at_any_size_and_exposure_the_layers_give_the_image_back(height, width, gain, masking):
    rng = np.random.default_rng(height * width)
    image = np.float32(np.maximum(rng.normal(0.3, 0.3, (height, width, 3)), 0) * gain)
    soft = np.clip(resize(rng.normal(0.5, 2, (4, 4)), (height, width)), 0, 1).astype(np.float32)
    soft[0, 0] = 1
    mask = (np.ones_like(soft), soft, np.float32(soft == 1))[masking]
    assert_promises_kept(nli_jax.decompose(image, mask if masking else None), image, mask)


def test_mirror_links_outputs_are_made_to_add_up_too(photograph, tmp_path):
    shapes = jax.eval_shape(
        MirrorLink(width=0.125).init, jax.random.key(0), np.zeros((1, 32, 32, 3))
    )
    rng = np.random.default_rng(0)
    settings = {"name": "mirror_link", "variant": "mirror_link", "width": 0.125, "size": 32}
    for name, spread in (("random", 0.1), ("dead", 0)):
        variables = jax.tree.map(lambda x, spread=spread: rng.uniform(0, spread, x.shape), shapes)
        write_weights(tmp_path / name, settings, variables)
        assert_promises_kept(nli_jax.decompose(*photograph, model=tmp_path / name), *photograph)


def test_many_sizes_compile_once(photograph, caplog):
    nli_jax.decompose([photograph[0], resize(photograph[0], (300, 300))])
    with jax.log_compiles():
        for size in (5, 77, 400):
            nli_jax.decompose(resize(photograph[0], (size, 90)))
        assert not caplog.records
        jax.jit(lambda x: x + 1)(1)
        assert caplog.records


def test_paths_pil_images_arrays_lists_and_batches_agree(example):
    expected = nli_jax.decompose(example)
    with Image.open(example) as image:
        pixels = np.asarray(image)
        found = nli_jax.decompose([str(example), image, pixels])
    batch = nli_jax.decompose(np.stack([pixels[..., :3]] * 2), pixels[..., 3])
    assert 0.1 < expected.mask.mean() < 0.9
    for albedo in (*(layers.albedo for layers in found), *batch.albedo):
        np.testing.assert_allclose(albedo, expected.albedo, atol=1e-4)


def test_neither_exposure_nor_what_lies_outside_the_mask_changes_the_albedo(example):
    layers = nli_jax.decompose(example)
    inside = layers.mask == 1
    other = nli_jax.decompose(
        np.where(layers.mask[..., None] > 0, layers.compose() / 2, 1), layers.mask
    )
    np.testing.assert_allclose(other.albedo[inside], layers.albedo[inside], atol=2e-3)


def test_noise_in_a_black_background_does_not_become_paint(photograph):
    image, mask = photograph
    noise = np.random.default_rng(0).choice(np.float32([0, 0, 0, 0.001]), image.shape)
    albedo = nli_jax.decompose(np.where(mask[..., None] > 0, image, noise)).albedo
    assert np.percentile(albedo[mask == 0], 99) < 0.15


@pytest.fixture(scope="module")
def ball():
    """A glossy red ball's layers, at three times the size at which the network works."""
    lights = Light(Environment.of(np.full((4, 8, 3), 0.1))), lamp(np.array([1.0, 1, 1]), 6)
    shot = Shot(Camera(np.array([0, 0, 2.0])), Material("ggx", 0.04, 60), lights)
    small = (
        Renderer(grid_mesh(sphere_points(64) / 2)).render(shot, Quality(128, 3, 16, 128)).layers()
    )
    _, shading, specular, mask = (resize(x, (800, 800)) for x in small)
    return nli_jax.Layers(
        np.tile(np.float32([0.6, 0.08, 0.05]), (800, 800, 1)), shading, specular, mask == 1
    )


def test_the_default_model_takes_the_shading_and_highlight_off_a_ball(ball):
    image = ball.compose()
    found = nli_jax.decompose(image, ball.mask)
    assert metrics.mse(found.albedo, ball.albedo, ball.mask) < 0.1 * metrics.mse(
        image, ball.albedo, ball.mask
    )
    assert ((found.specular - ball.specular)[ball.mask] ** 2).sum() < 0.2 * (
        ball.specular[ball.mask] ** 2
    ).sum()


def test_fine_print_stays_in_the_albedo_at_full_size(ball):
    albedo = ball.albedo.copy()
    albedo[:, ::24] = albedo[:, 1::24] = (0.05, 0.1, 0.4)
    found = nli_jax.decompose(albedo * ball.shading, ball.mask)
    line, beside = (np.log(found.shading[300:500, x:500:24].mean()) for x in (312, 315))
    # The lines' red is a twelfth of the paint's: 2.5 in these units.
    assert abs(line - beside) < 0.25
    assert found.albedo[400, 408, 2] > 3 * found.albedo[400, 408, 0]


@pytest.mark.parametrize(
    ("image", "mask", "cause"),
    [
        (np.full((4, 4, 3), np.nan), None, "NaN"),
        (np.ones((4, 4, 3), int), None, "use uint8"),
        (np.ones((3, 8, 8)), None, "shape"),
        (np.ones((0, 4, 3)), None, "4x0"),
        (np.ones((4, 4, 3)), np.zeros((4, 4)), "mask is empty"),
        (np.zeros((4, 4, 4)), None, "wholly transparent"),
        (np.ones((4, 5, 3)), np.ones((5, 4)), "mask is 4x5, but the image is 5x4"),
        (np.ones((2, 4, 4, 3)), np.ones((3, 4, 4)), "2 images but 3 masks"),
    ],
)
def test_unusable_input_is_named(image, mask, cause):
    with pytest.raises(InputError, match=cause):
        nli_jax.decompose(image, mask)


def test_damaged_mismatched_and_newer_weights_are_refused(tmp_path):
    model, data = load_model(), DEFAULT_WEIGHTS.read_bytes()
    assert len(data) < 10_000_000
    (tmp_path / "cut").write_bytes(data[:-9])
    (tmp_path / "newer").write_bytes(data.replace(b'version\\": 1', b'version\\": 2', 1))
    write_weights(tmp_path / "other", {**model.settings, "width": 0.5}, model.variables)
    (tmp_path / "folder").mkdir()
    for name, cause in {
        "cut": "truncated",
        "newer": "upgrade",
        "other": "damaged",
        "folder": "no checkpoint",
    }.items():
        with pytest.raises(InputError, match=cause):
            load_model(tmp_path / name)
