import functools
import itertools

import jax
import numpy as np
import pytest
from scipy import ndimage

from nli_jax import InputError
from nli_jax.data.augmentation import as_photographed, as_rendered, compose_batch
from nli_jax.data.cropping import Cropper
from nli_jax.data.pipeline import Share, training_batches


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


def test_a_crop_larger_than_the_images_is_named(tiny_set):
    with pytest.raises(InputError, match="32 wide"):
        Cropper([tiny_set], 64, 0)


def test_as_rendered_the_image_is_its_layers_over_the_background(tiny_set):
    (batch,) = batches(tiny_set, 1, seed=0)
    sample = jax.jit(functools.partial(compose_batch, as_rendered))(batch)
    inside = batch.render.mask == 1
    np.testing.assert_allclose(sample.image[inside], sample.truth.compose()[inside], rtol=1e-4)
    assert sample.image[batch.render.mask == 0].mean() > 0.01


def test_one_render_gives_many_samples_whose_layers_still_add_up(tiny_set):
    (one,) = batches(tiny_set, 1, 1, seed=0)
    batch = jax.tree.map(lambda x: x.repeat(64, axis=0), one)._replace(
        seed=np.arange(64, dtype=np.uint32)
    )
    image, mask, truth = jax.device_get(
        jax.jit(functools.partial(compose_batch, as_photographed))(batch)
    )
    solid = ndimage.binary_erosion(one.render.mask[0] == 1)
    clipped = np.minimum(truth.compose(), image.max(axis=(1, 2, 3), keepdims=True))
    error = np.abs(image - clipped)[:, solid].mean(axis=(1, 2))
    assert error.max() < 0.03 * image[:, solid].mean()
    assert 10 < (truth.specular.max(axis=(1, 2, 3)) < 1e-6).sum() < 40
    assert 8 < mask.all(axis=(1, 2)).sum() < 32
    assert len({round(float(x), 4) for x in truth.albedo[:, solid].mean(axis=(1, 2))}) > 50
