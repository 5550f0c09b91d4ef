import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import ndimage

from nli_jax import InputError, Layers
from nli_jax.losses import paper_loss
from nli_jax.models import MirrorLink

LAYERS = ("albedo", "shading", "specular")


def shapes(network):
    return jax.eval_shape(network.init, jax.random.key(0), jnp.zeros((1, 32, 32, 3)))


def count(network):
    return sum(p.size for p in jax.tree.leaves(shapes(network)["params"]))


def random_variables(network):
    rng = np.random.default_rng(0)

    def draw(path, leaf):
        if path[-1].key == "kernel":
            return rng.normal(0, (2 / np.prod(leaf.shape[:3])) ** 0.5, leaf.shape).astype(
                np.float32
            )
        low, high = (0.7, 1.3) if path[-1].key in ("var", "scale") else (-0.1, 0.3)
        return rng.uniform(low, high, leaf.shape).astype(np.float32)

    return jax.tree.map_with_path(draw, shapes(network))


def plain_network(variables, image, train):
    """Three separate decoders, in NumPy, straight from the paper's figure."""

    def block(x, name, stride=1, decoder=None):
        p, stats = variables["params"][name], variables["batch_stats"][name]["norm"]
        arrays = [
            p["conv"]["kernel"],
            p["conv"]["bias"],
            p["norm"]["scale"],
            p["norm"]["bias"],
            stats["mean"],
            stats["var"],
        ]
        if decoder is not None:
            arrays = [np.split(a, 3, axis=-1)[decoder] for a in arrays]
        kernel, bias, scale, offset, mean, variance = arrays
        padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
        height, width = x.shape[1:3]
        x = bias + sum(
            padded[:, i : i + height : stride, j : j + width : stride] @ kernel[i, j]
            for i in range(3)
            for j in range(3)
        )
        if train:
            mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
        return np.maximum((x - mean) / np.sqrt(variance + 1e-5) * scale + offset, 0)

    encoder = [block(image, "encoder0")]
    for level in range(1, 6):
        encoder.append(block(encoder[-1], f"encoder{level}", stride=2))
    three = [encoder[5]] * 3
    for depth in range(4):
        three = [block(x, f"{name}_middle{depth}") for name, x in zip(LAYERS, three, strict=True)]
    for level in range(6):
        joined = np.concatenate([*three, encoder[5 - level]], axis=-1)
        three = [block(joined, f"decoder{level}", decoder=d) for d in range(3)]
        if level < 5:
            three = [ndimage.zoom(x, (1, 2, 2, 1), order=1, mode="nearest") for x in three]
    return [block(x, f"{name}_output") for name, x in zip(LAYERS, three, strict=True)]


def test_it_has_the_papers_number_of_parameters():
    assert count(MirrorLink()) == 19_882_923


@pytest.mark.parametrize("train", [False, True])
def test_it_equals_three_plain_decoders(train):
    network = MirrorLink(width=0.25)
    variables = random_variables(network)
    images = np.random.default_rng(1).random((2, 64, 96, 3), np.float32)
    found, _ = jax.jit(lambda v, x: network.apply(v, x, train=train, mutable=True))(
        variables, images
    )
    for ours, plain in zip(
        found, plain_network(variables, images.astype(float), train), strict=False
    ):
        assert plain.std() > 0.05
        np.testing.assert_allclose(ours, plain, atol=2e-3, rtol=1e-3)


def test_each_ablation_drops_exactly_its_links():
    full, decoder = count(MirrorLink()), np.array([256, 128, 64, 32, 16, 16])
    mirror = 3 * 9 * decoder * [256, 256, 128, 64, 32, 16]
    cross = 3 * 9 * decoder * 2 * np.array([256, 256, 128, 64, 32, 16])
    widths = [3, 16, 32, 64, 128, 256, 256]
    encoder = sum(9 * a * b + 3 * b for a, b in itertools.pairwise(widths))
    assert count(MirrorLink("skip3")) == full - mirror[3:].sum()
    assert count(MirrorLink("skip0")) == full - mirror.sum()
    assert count(MirrorLink("shared_encoder")) == full - cross.sum()
    assert count(MirrorLink("independent")) == full - cross.sum() + 2 * encoder


@pytest.mark.parametrize(
    ("variant", "block", "reached"),
    [
        ("skip0", "shading_middle0", [True, True, True]),
        ("shared_encoder", "shading_middle0", [False, True, False]),
        ("independent", "specular_encoder0", [False, False, True]),
    ],
)
def test_a_branch_reaches_the_others_only_through_cross_links(variant, block, reached):
    network = MirrorLink(variant, width=0.25)
    variables, apply = random_variables(network), jax.jit(network.apply)
    images = np.random.default_rng(1).random((1, 32, 32, 3), np.float32)
    before = jax.tree.map(np.array, apply(variables, images))
    variables["params"][block]["norm"]["bias"] += 1
    after = apply(variables, images)
    assert [not np.array_equal(a, b) for a, b in zip(before[:3], after[:3], strict=True)] == reached


def test_it_learns_from_any_seed_and_no_output_dies():
    rng = np.random.default_rng(0)
    albedo = rng.uniform(0.1, 0.9, (4, 2, 2, 3)).repeat(16, 1).repeat(16, 2)
    shading = np.broadcast_to(np.linspace(0.1, 1, 32)[:, None], albedo.shape)
    specular = np.zeros_like(albedo)
    specular[:, 4:14, 16:26] = 0.5
    truth = Layers(albedo, shading, specular, np.ones((4, 32, 32)))
    images = truth.compose()
    network, optimizer = MirrorLink(width=0.25), optax.adadelta(1.0)

    def objective(params, statistics):
        found, _ = network.apply(
            {"params": params, "batch_stats": statistics}, images, train=True, mutable=True
        )
        terms = paper_loss(found, truth, images)
        return sum(terms.values()), (terms, found)

    @jax.jit
    def step(params, statistics, moments):
        gradients, seen = jax.grad(objective, has_aux=True)(params, statistics)
        updates, moments = optimizer.update(gradients, moments, params)
        return optax.apply_updates(params, updates), moments, seen

    initialise = jax.jit(network.init)
    for seed in range(3):
        variables = initialise(jax.random.key(seed), images)
        params, moments, history = (
            variables["params"],
            jax.jit(optimizer.init)(variables["params"]),
            [],
        )
        for _ in range(100):
            params, moments, (terms, found) = step(params, variables["batch_stats"], moments)
            history.append(terms)
        no_specular = paper_loss(truth._replace(specular=0 * specular), truth, images)["specular"]
        assert history[-1]["specular"] < 0.3 * no_specular, seed
        for name in LAYERS:
            assert history[-1][name] < 0.5 * history[0][name], (seed, name)
            assert getattr(found, name).max(axis=(0, 1, 2)).min() > 0.05, (seed, name)


def test_a_wrong_variant_or_size_is_named():
    with pytest.raises(InputError, match="skip3"):
        shapes(MirrorLink("skip-three"))
    with pytest.raises(InputError, match="multiples of 32"):
        MirrorLink().init(jax.random.key(0), jnp.zeros((1, 40, 32, 3)))
