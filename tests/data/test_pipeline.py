import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nli_jax import InputError
from nli_jax.data.cropping import Cropper
from nli_jax.data.pipeline import Share, training_batches
from nli_jax.rendering.tracer import Render


def batches(builder, count, size=4, paints=8, host=(0, 1), **options):
    stream = training_batches(
        [builder], (), Cropper([builder], 32, paints), Share(size, *host), **options
    )
    return list(itertools.islice(stream, count))


def test_starting_at_a_later_step_continues_the_same_stream(tiny_set):
    whole = batches(tiny_set, 20, seed=1)
    np.testing.assert_equal(batches(tiny_set, 2, seed=1, first_step=18), whole[18:])
    assert not np.array_equal(batches(tiny_set, 1, seed=2)[0].seed, whole[0].seed)


def test_each_host_reads_its_own_part_of_the_same_batches(tiny_set):
    whole = batches(tiny_set, 3, seed=1, first_step=5)
    parts = [batches(tiny_set, 3, host=(host, 2), seed=1, first_step=5) for host in range(2)]
    np.testing.assert_equal(jax.tree.map(lambda *x: np.concatenate(x), *parts), whole)


def test_an_epoch_holds_each_record_once(tiny_set):
    source = tiny_set.as_data_source("train")
    (epoch,) = batches(tiny_set, 1, len(source), paints=0, seed=0)
    assert sorted(x.tobytes() for x in epoch.render.albedo) == sorted(
        r["albedo"].tobytes() for r in source
    )


@given(*[st.integers(0, 99)] * 4)
def test_a_crop_holds_as_much_of_the_object_as_it_can(tiny_set, top, left, height, width):
    mask, lit = np.zeros((100, 100), "f2"), np.zeros((1, 100, 100, 3), "f2")
    mask[top : top + height + 1, left : left + width + 1] = 1
    record = Render(lit[0], lit, lit, mask, mask, lit[0])._asdict()
    crop = Cropper([tiny_set], 32, 0)(record, np.random.default_rng(top)).render.mask
    assert crop.shape == (32, 32)
    assert crop.sum() == min(32, mask.any(axis=0).sum()) * min(32, mask.any(axis=1).sum())


def test_paints_drawn_ahead_are_the_same_paints(tiny_set):
    lazy, eager = Cropper([tiny_set], 32, 3), Cropper([tiny_set], 32, 3)
    eager.draw_paints()
    record = tiny_set.as_data_source("train")[0]
    for seed, held_out in itertools.product(range(6), (False, True)):
        np.testing.assert_equal(
            *(crop(record, np.random.default_rng(seed), held_out) for crop in (lazy, eager))
        )


def test_a_crop_widens_only_as_far_as_the_images(tiny_set):
    assert [Cropper([tiny_set], size, 0).widened().size for size in (16, 32)] == [20, 32]


def test_a_crop_larger_than_the_images_is_named(tiny_set):
    with pytest.raises(InputError, match="32 wide"):
        Cropper([tiny_set], 64, 0)
