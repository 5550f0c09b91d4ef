import jax
import numpy as np
import optax
import pytest

from nli_jax.data.augmentation import COMPOSITIONS
from nli_jax.data.pipeline import Cropper, training_batches
from nli_jax.losses import LOSSES
from nli_jax.models import Compact, MirrorLink
from nli_jax.training.config import default_config
from nli_jax.training.state import TrainState, build_optimizer, initial_variables
from nli_jax.training.step import AXIS, Devices, Losses, make_step


@pytest.mark.parametrize(
    ("network", "loss", "compose"),
    [
        (MirrorLink(width=1 / 16, axis_name=AXIS), "paper", "rendered"),
        (Compact(1 / 8), "relative", "photo"),
    ],
    ids=["batch statistics", "augmentation"],
)
def test_eight_devices_one_device_and_pmap_make_the_same_update(tiny_set, network, loss, compose):
    batch = next(iter(training_batches([tiny_set], (), Cropper([tiny_set], 32, 4), 16, 0)))
    rng = np.random.default_rng(0)
    variables = jax.device_get(initial_variables(network, 0))
    # Off the starting point, where a zero head hides most gradients. Plain SGD hides no scale.
    variables["params"] = jax.tree.map(
        lambda p: np.float32(p + rng.normal(0, 0.02, p.shape)), variables["params"]
    )
    optimizer = optax.sgd(1.0)
    state = TrainState(variables, optimizer.init(variables["params"]))
    step = make_step(network, optimizer, LOSSES[loss], COMPOSITIONS[compose])

    def flat(tree):
        return np.concatenate([np.ravel(x) for x in jax.tree.leaves(tree)])

    def on(count):
        devices = Devices(jax.devices()[:count])
        assert devices.count == count
        return devices.spread(step)(
            *devices.replicate((state, Losses.empty())), devices.share(batch)
        )

    shares = jax.tree.map(lambda x: x.reshape(8, 2, *x.shape[1:]), batch)
    mapped = jax.pmap(step, AXIS, in_axes=(None, None, 0), out_axes=None)(
        state, Losses.empty(), shares
    )
    expected, expected_losses = on(1)
    for found, losses in (on(8), mapped):
        assert losses.compute()["total"] == pytest.approx(
            float(expected_losses.compute()["total"]), rel=1e-4
        )
        for collection, start in variables.items():
            change, wanted = (
                flat(s.variables[collection]) - flat(start) for s in (found, expected)
            )
            assert np.linalg.norm(wanted) > 1e-3
            assert np.linalg.norm(change - wanted) < 2e-3 * np.linalg.norm(wanted)


def test_the_rate_warms_up_holds_and_falls_to_nothing():
    settings = default_config().optimizer
    settings.update(name="adam", learning_rate=1.0, warmup=0.2, decay=0.4, weight_decay=0.0)
    optimizer, one = build_optimizer(settings, 10), np.ones(1, np.float32)
    moments, rates = optimizer.init(one), []
    for _ in range(10):
        update, moments = optimizer.update(one, moments, one)
        rates.append(-update[0])
    assert rates == pytest.approx([0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25], rel=1e-3)
