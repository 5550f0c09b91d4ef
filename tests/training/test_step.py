import jax
import numpy as np
import optax
import pytest

from nli_jax.data.pipeline import Share, training_batches
from nli_jax.models import build_model
from nli_jax.training.config import default_config
from nli_jax.training.devices import AXIS, Devices
from nli_jax.training.layer_task import LayerTask
from nli_jax.training.state import TrainState, build_optimizer
from nli_jax.training.step import make_step, no_losses
from tests.training.runs import changed

SETTINGS = {
    "mirror_link": {"model.width": 1 / 16, "loss": "paper"},
    "compact2": {"model.width": 1 / 8},
    "direct_intrinsics": {"model.width": 1 / 16, "loss": "direct"},
}


def set_up(tiny_set, name, accumulate=1, precision="float32", compose="rendered"):
    """A step of plain SGD, which hides no scale; and its arguments."""
    config = changed(default_config(), **SETTINGS[name], **{"model.name": name})
    config.data.update(crop=32, compose=compose, paints=4)
    network, task = build_model(config.model, AXIS, dtype=precision), LayerTask(config, [tiny_set])
    batch = next(iter(training_batches([tiny_set], (), task.prepare, Share(16), 0)))
    shapes = jax.eval_shape(network.init, jax.random.key(0), np.zeros((1, 32, 32, 3)))
    rng = np.random.default_rng(0)

    def draw(path, leaf):
        if path[-1].key == "kernel":
            return np.float32(rng.normal(0, np.prod(leaf.shape[:-1]) ** -0.5 / 2, leaf.shape))
        return np.float32(rng.uniform(0.3, 0.6, leaf.shape))

    variables, optimizer = jax.tree.map_with_path(draw, shapes), optax.sgd(1.0)
    state = TrainState(variables, optimizer.init(variables["params"]))
    step = make_step(network, optimizer, task.objective, accumulate)
    return step, state, no_losses(task.terms), batch


def on(count, step, state, running, batch):
    devices = Devices(jax.devices()[:count])
    assert devices.count == count
    return devices.spread(step)(*devices.replicate((state, running)), devices.share(batch))


def assert_same_update(state, found, expected, tolerance=2e-3):
    def flat(tree):
        return np.concatenate([np.ravel(x) for x in jax.tree.leaves(tree)])

    totals = [float(losses["total"].compute()) for _, losses in (found, expected)]
    assert totals[0] == pytest.approx(totals[1], rel=tolerance / 10)
    for name, start in state.variables.items():
        change, wanted = (flat(s.variables[name]) - flat(start) for s, _ in (found, expected))
        assert np.linalg.norm(wanted) > 1e-3
        assert np.linalg.norm(change - wanted) < tolerance * np.linalg.norm(wanted)


def test_batch_statistics_are_the_same_on_eight_devices_as_on_one(tiny_set):
    arguments = set_up(tiny_set, "mirror_link")
    assert_same_update(arguments[1], on(8, *arguments), on(1, *arguments))


def test_pmap_on_eight_devices_makes_the_update_of_one_in_two_parts_and_in_bfloat16(tiny_set):
    step, state, running, batch = set_up(tiny_set, "compact2")
    shares = jax.tree.map(lambda x: x.reshape(8, 2, *x.shape[1:]), batch)
    expected = jax.pmap(step, AXIS, in_axes=(None, None, 0), out_axes=None)(state, running, shares)
    assert_same_update(state, on(1, *set_up(tiny_set, "compact2", accumulate=2)), expected)
    half = on(1, *set_up(tiny_set, "compact2", precision="bfloat16"))
    assert_same_update(state, half, expected, tolerance=0.15)
    assert {x.dtype.name for x in jax.tree.leaves(half[0])} == {"float32"}


@pytest.mark.parametrize("name", SETTINGS)
def test_the_step_lowers_for_a_gpu_and_a_tpu_in_bfloat16_with_no_cpu_rewrites(tiny_set, name):
    compose = "photo" if name == "compact2" else "rendered"
    step, *arguments = set_up(tiny_set, name, precision="bfloat16", compose=compose)
    spread = Devices().spread(step, donate=True)
    for platform in ("cuda", "tpu"):
        text = jax.export.export(spread, platforms=[platform])(*arguments).mlir_module()
        convolutions = [line for line in text.splitlines() if "stablehlo.convolution" in line]
        assert len(convolutions) > 20
        assert all("bf16>)" in line and "f32>" not in line for line in convolutions)
        assert "cpu_convolution.py" not in text
        assert "convolution.py" in text or name == "direct_intrinsics"
        assert "jax.buffer_donor" in text or "tf.aliasing_output" in text


def test_the_rate_warms_up_holds_and_falls_to_nothing():
    settings = default_config().optimizer
    settings.update(name="adam", learning_rate=1.0, warmup=0.2, decay=0.4, weight_decay=0.0)
    optimizer, one = build_optimizer(settings, 10), np.ones(1, np.float32)
    moments, rates = optimizer.init(one), []
    for _ in range(10):
        update, moments = optimizer.update(one, moments, one)
        rates.append(-update[0])
    assert rates == pytest.approx([0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25], rel=1e-3)
