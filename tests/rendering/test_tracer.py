import dataclasses
import os
from pathlib import Path

import numpy as np
import pytest

from nli_jax.rendering.lights import Environment, Light, lamp, random_sky, turn_about_up
from nli_jax.rendering.mesh import Mesh, merge, normalised
from nli_jax.rendering.protocols import CLOSE, PAPER, PHOTO, Protocol, Stage, halton_camera
from nli_jax.rendering.shapes import SHAPES, grid_mesh, random_shape, sphere_points
from nli_jax.rendering.shot import Camera, Material, Shot
from nli_jax.rendering.tracer import Quality, Renderer
from nli_jax.rendering.tracer.backend import SCALAR, best_variant

SIZE, RADIUS = 48, 0.5
QUALITY = Quality(SIZE, 4, 128, 256)
FRONT = Camera(np.array([0, 0, 2.0]))
FURNACE = Light(Environment.of(np.ones((4, 8, 3))))
BALL = grid_mesh(sphere_points(64) * RADIUS)


@pytest.fixture(scope="module")
def fast():
    if best_variant() == SCALAR:
        pytest.skip("the fast tracer needs LLVM or CUDA")
    return Renderer(BALL)


@pytest.fixture(scope="module", params=["fast", "scalar"])
def ball(request):
    return request.getfixturevalue("fast") if request.param == "fast" else Renderer(BALL, SCALAR)


def ball_geometry():
    """Each pixel's normal and way to the camera, and the pixels well inside the outline."""
    rays = FRONT.directions(SIZE).reshape(SIZE, SIZE, 3)
    along = -rays @ FRONT.position
    gap = RADIUS**2 - (4 - along**2)
    normal = normalised(FRONT.position + rays * (along - np.sqrt(np.abs(gap)))[..., None])
    return normal, -rays, gap > 0.3 * RADIUS**2


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_in_a_white_furnace_the_shading_is_what_the_lobe_leaves(ball):
    render = ball.render(Shot(FRONT, Material(ks=0.25), (FURNACE,)), QUALITY)
    inside = ball_geometry()[2]
    assert render.shading[0][inside].mean() == pytest.approx(0.75, rel=0.01)
    assert relative_error(render.shading[0][inside], np.full((inside.sum(), 3), 0.75)) < 0.04
    radius = np.tan(np.arcsin(RADIUS / 2)) / np.tan(np.radians(17))
    assert render.mask.mean() == pytest.approx(np.pi * radius**2 / 4, rel=0.01)
    np.testing.assert_allclose(render.image()[0, 0], 1, rtol=1e-5)


def test_a_white_hollow_vanishes_in_a_white_furnace(fast):
    bowl = Renderer(grid_mesh(sphere_points(32)[16:] * RADIUS))
    render = bowl.render(Shot(Camera(np.array([0, 1.8, 0.8])), Material(ks=0), (FURNACE,)), QUALITY)
    assert render.shading[0][render.mask == 1].mean() == pytest.approx(1, rel=0.015)


def test_a_ball_under_one_lamp_follows_the_cosine_law(ball):
    direction = normalised(np.array([1.0, 0.6, 0.8]))
    render = ball.render(Shot(FRONT, Material(ks=0.1), (lamp(direction, 2),)), QUALITY)
    normal, _, inside = ball_geometry()
    expected = 0.9 * np.maximum(normal @ direction, 0)
    assert relative_error(render.shading[0, ..., 1][inside], expected[inside]) < 0.02


def test_the_highlight_is_the_modified_phong_lobe(fast):
    direction = normalised(np.array([-0.5, 0.6, 1.0]))
    render = fast.render(Shot(FRONT, Material(ks=0.2, exponent=12), (lamp(direction, 2),)), QUALITY)
    normal, view, inside = ball_geometry()
    mirror = 2 * (normal * view).sum(-1, keepdims=True) * normal - view
    lobe = 0.2 * 14 / (2 * np.pi) * np.maximum(mirror @ direction, 0) ** 12
    expected = lobe * np.pi * np.maximum(normal @ direction, 0)
    assert relative_error(render.specular[0, ..., 0][inside], expected[inside]) < 0.03


@pytest.mark.parametrize("exponent", [30, 300])
def test_the_phong_lobe_reflects_ks_times_the_views_cosine(ball, exponent):
    render = ball.render(Shot(FRONT, Material(ks=0.3, exponent=exponent), (FURNACE,)), QUALITY)
    normal, view, inside = ball_geometry()
    assert (
        relative_error(render.specular[0, ..., 0][inside], 0.3 * (normal * view).sum(-1)[inside])
        < 0.04
    )


def test_it_agrees_with_mitsubas_own_path_tracer(fast):
    rng = np.random.default_rng(3)
    # Faceted: where a coarse rim's smooth normal faces away, Mitsuba goes black and we do not.
    pot = random_shape(rng, "pot")
    pot = Mesh.of(pot.corners, uv=pot.uv[:, 0], texture=pot.textures[0])
    mesh = merge([pot, BALL.moved(0.35, np.array([0.3, 0.1, 0.2]))])
    sky = Light(random_sky(rng), turn_about_up(70))
    shot = Shot(
        halton_camera(5), Material("ggx", 0.05, 20, 0.7), (sky, lamp(np.array([0.3, 1, 1]), 14))
    )
    ours = Renderer(mesh).render(shot, QUALITY)
    stock, quality = Renderer(mesh, SCALAR), Quality(SIZE, 6, stock_samples=384)
    theirs, again = (stock.render(dataclasses.replace(shot, seed=n), quality) for n in (1, 2))
    inside = (ours.mask == 1) & (theirs.mask == 1)
    assert np.abs(ours.mask - theirs.mask).mean() < 0.005
    assert relative_error(ours.albedo[inside], theirs.albedo[inside]) < 0.05
    for name in ("shading", "specular"):
        layers = (getattr(render, name)[:, inside] for render in (ours, theirs, again))
        for found, one, other in zip(*layers, strict=True):
            expected, noise = (one + other) / 2, relative_error(one, other) / 2
            assert found.mean() == pytest.approx(expected.mean(), rel=0.025)
            assert relative_error(found, expected) < 0.03 + noise < 0.1


def test_the_background_is_the_map_that_gives_the_light(ball):
    radiance = np.zeros((32, 64, 3))
    radiance[6:12, 8:20] = 1
    light = Light(Environment.of(radiance), turn_about_up(25))
    everywhere = normalised(np.random.default_rng(0).normal(size=(20_000, 3))).astype(np.float32)
    source = normalised(light.seen_along(everywhere)[:, 0] @ everywhere)
    assert source[1] > 0.5
    facing = ball.render(Shot(Camera(2 * source), Material(ks=0), (light,)), QUALITY)
    shading = facing.shading[0, ..., 0] * (facing.mask == 1)
    centre = [np.average(np.arange(SIZE), weights=shading.sum(axis)) for axis in (0, 1)]
    assert centre == pytest.approx([(SIZE - 1) / 2] * 2, abs=0.5)
    against = ball.render(Shot(Camera(-2 * source, 10), Material(), (light,)), QUALITY)
    np.testing.assert_allclose(against.background, 1, atol=1e-3)


def test_the_same_seed_gives_the_same_sample_and_another_does_not():
    def sample(seed):
        stage = Stage(random_shape(np.random.default_rng(0), "tube"), PAPER, seed)
        return Renderer(stage.mesh).render(
            stage.shot(3, FURNACE.environment), Quality(SIZE, 4, 128, 8)
        )

    first = sample(1)
    for a, b in zip(first, sample(1), strict=True):
        np.testing.assert_array_equal(a, b)
    assert not np.array_equal(first.shading, sample(2).shading)


def test_an_object_out_of_frame_gives_an_empty_render():
    away = Renderer(BALL.moved(offset=np.array([9, 0, 0])))
    assert not away.render(Shot(FRONT, Material(), (FURNACE,)), QUALITY).coverage.any()


def test_the_papers_protocol_covers_the_upper_hemisphere_and_its_materials():
    stage = Stage(BALL, PAPER, 0)
    shots = [stage.shot(view, FURNACE.environment) for view in range(98)]
    positions = np.array([shot.camera.position for shot in shots])
    np.testing.assert_allclose(np.linalg.norm(positions, axis=1), 2)
    # Far more evenly than chance would.
    assert np.ptp(np.histogram(positions[:, 1], 4, (0, 2))[0]) <= 1 < positions[:, 1].max()
    assert positions[:, 1].min() > 0
    assert np.abs(positions[:, [0, 2]].mean(axis=0)).max() < 0.1
    for values, top in (
        ([s.material.ks for s in shots], 0.3),
        ([s.material.exponent for s in shots], 300),
    ):
        assert 0 <= min(values) < 0.1 * top < 0.9 * top < max(values) <= top


def test_the_ground_takes_light_from_the_object_and_stays_out_of_its_mask():
    def render(ground):
        stage = Stage(BALL.centred(), Protocol(ground=ground), 0)
        shot = Shot(Camera(np.array([0, 1.4, 1.4])), Material(bounce=0.3), (FURNACE,))
        return Renderer(stage.mesh).render(shot, Quality(SIZE, 4, 128, 32))

    alone, grounded = render(0), render(1)
    assert grounded.coverage.min() == 1
    assert 0.8 * alone.mask.sum() < grounded.mask.sum() <= alone.mask.sum() * 1.01
    inside = grounded.mask == 1
    assert grounded.shading[0][inside].mean() < 0.9 * alone.shading[0][inside].mean()


def test_the_close_protocol_draws_new_views_that_are_nearer_and_glossier():
    def shots(protocol):
        stage = Stage(BALL, dataclasses.replace(protocol, ground=0), 7)
        return [stage.shot(view, FURNACE.environment) for view in range(40)]

    def width(shot):
        return np.linalg.norm(shot.camera.position) * np.tan(np.radians(shot.camera.fov / 2))

    photo, close = shots(PHOTO), shots(CLOSE)
    assert not {x.seed for x in photo} & {x.seed for x in close}
    assert max(x.material.exponent for x in photo) < 600 < max(x.material.exponent for x in close)
    assert np.mean([*map(width, close)]) < 0.95 * np.mean([*map(width, photo)])


@pytest.mark.parametrize("kind", [*SHAPES, "statue"])
def test_procedural_shapes_are_painted_and_of_unit_size(kind):
    for seed in range(3):
        mesh = random_shape(np.random.default_rng(seed), kind)
        low, high = mesh.bounds()
        assert np.linalg.norm(high - low) == pytest.approx(1, abs=1e-4)
        assert np.isfinite(mesh.normals).all()
        assert (mesh.texture >= 0).all()
        assert all(0 < t.min() <= t.max() < 1 for t in mesh.textures)


OLD_LLVM = sorted(Path("/usr/lib").glob("*/libLLVM-1[45].so.1"))[:1]


@pytest.mark.parametrize("library", ["/no/such/libLLVM.so", *OLD_LLVM])
def test_a_missing_or_broken_llvm_falls_back_with_one_line(python, library):
    script = (
        "from tests.rendering.test_tracer import *; r = Renderer(BALL);"
        "shot = Shot(FRONT, Material(), (FURNACE,));"
        "print(r.name, r.render(shot, Quality(8)).shading.max() > 0.5)"
    )
    done = python(
        "-c",
        script,
        env=os.environ | {"DRJIT_LIBLLVM_PATH": str(library), "CUDA_VISIBLE_DEVICES": ""},
    )
    assert done.stdout.split() == ["stock/scalar_rgb", "True"], done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert "libllvm19" in done.stderr
