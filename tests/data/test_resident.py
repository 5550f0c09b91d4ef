import itertools

import jax
import numpy as np
import pytest

from nli_jax import InputError
from nli_jax.data.augmentation import Example
from nli_jax.data.resident import Resident
from nli_jax.rendering.tracer import Render
from nli_jax.training.devices import Devices

SIDE, CROP = 6, 4


def labelled(size):
    """Batches in which every pixel of every layer says its example, its row and its column."""
    for first in itertools.count(0, size):
        rgb = np.moveaxis(np.indices((size, SIDE, SIDE), np.float32), 0, -1)
        rgb[..., 0] += first
        lit, grey = np.stack([rgb, rgb + 100], axis=1), rgb @ np.float32([100, 10, 1])
        yield Example(Render(rgb, lit, lit, grey, grey, rgb), rgb, np.zeros(size, np.uint32))


def drawn(steps=1, devices=None, mirror=True, seed=0, first_step=0):
    resident = Resident(labelled(4), 10, Devices(devices).mesh)
    batches = resident.batches(512, CROP, mirror, seed, first_step)
    return jax.device_get(list(itertools.islice(batches, steps)))


def test_all_of_a_renders_layers_are_cut_at_one_window():
    ((render, _, _),) = drawn()
    np.testing.assert_array_equal(render.shading[:, 0], render.albedo)
    np.testing.assert_array_equal(render.specular[:, 1], render.albedo + 100)
    np.testing.assert_array_equal(render.mask, render.albedo @ np.float32([100, 10, 1]))


@pytest.mark.parametrize("mirror", [False, True])
def test_every_place_is_drawn_and_paints_and_seeds_are_drawn_apart(mirror):
    ((render, paint, seed),) = drawn(mirror=mirror)
    for layer in (render.albedo, paint):
        assert len(set(layer[:, 0, 0, 0])) == 10
        assert set(layer[:, 0, 0, 1]) == set(layer[..., 2].min(axis=(1, 2))) == {0, 1, 2}
        assert set(np.diff(layer[..., 1], axis=1).flat) == {1}
        assert set(np.diff(layer[..., 2], axis=2).flat) == ({1, -1} if mirror else {1})
    assert np.mean(render.albedo[:, 0, 0, 0] == paint[:, 0, 0, 0]) < 0.2
    assert len(set(seed)) == len(seed)


def test_a_batch_depends_only_on_the_seed_and_its_step():
    whole = drawn(3)
    np.testing.assert_equal(drawn(devices=jax.devices()[:1], first_step=2), whole[2:])
    assert not np.array_equal(whole[0].seed, whole[1].seed)
    assert not np.array_equal(whole[0].seed, drawn(seed=1)[0].seed)


def test_more_than_the_device_holds_is_refused_with_a_count_that_fits(monkeypatch):
    size = sum(x.nbytes for x in jax.tree.leaves(next(labelled(1))))
    monkeypatch.setattr(
        type(jax.devices()[0]), "memory_stats", lambda _: {"bytes_limit": 11 * size}
    )
    with pytest.raises(InputError, match="resident=7,"):
        Resident(labelled(4), 8, Devices().mesh)
    Resident(labelled(4), 7, Devices().mesh)
