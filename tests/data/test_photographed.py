import imagecodecs
import numpy as np
import pytest

from nli_jax import InputError, Layers
from nli_jax.data import mit, sets
from nli_jax.data.augmentation import as_photographed, compose_batch
from nli_jax.data.cropping import Cropper
from nli_jax.data.pipeline import Share, held_out_batches, training_batches
from tests.scenes import write_mit


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    return write_mit(tmp_path_factory.mktemp("mit"))


def test_mit_keeps_all_sixteen_bits_and_barrons_split(download, tmp_path):
    builder = sets.prepare("mit_intrinsics", tmp_path, download)
    for split, names in mit.SPLITS.items():
        assert tuple(record["object"].decode() for record in builder.as_data_source(split)) == names
    record = builder.as_data_source("test")[1]
    for feature, file in (
        ("image", "diffuse"),
        ("albedo", "reflectance"),
        ("specular", "specular"),
    ):
        stored = imagecodecs.png_decode(
            (download / f"MIT-intrinsic/data/deer/{file}.png").read_bytes()
        )
        np.testing.assert_array_equal(record[feature], stored)
    assert set(np.unique(record["mask"])) == {0, 65535}
    assert held_out_batches([builder], Cropper([builder], 32, 0), Share(4), 10) is None


def test_genmit_labels_eleven_photographs_of_each_training_object(download, tmp_path):
    builder = sets.prepare("genmit", tmp_path, download)
    assert {name: split.num_examples for name, split in builder.info.splits.items()} == {
        "train": 110
    }
    assert {record["object"].decode() for record in builder.as_data_source("train")} == set(
        mit.SPLITS["train"]
    )

    batch = next(iter(training_batches([builder], (), Cropper([builder], 32, 4), Share(4), 0)))
    sample = compose_batch(as_photographed, batch)
    inside = np.asarray(sample.truth.mask) > 0
    assert inside.mean() > 0.2
    # A photograph is never repainted or relit.
    np.testing.assert_allclose(sample.truth.compose()[inside], sample.image[inside], rtol=0.04)


@pytest.mark.parametrize(("extent", "least", "most"), [(0, 0.99, 1), (32, 0.05, 0.35)])
def test_a_photograph_is_cropped_at_the_size_at_which_it_will_be_seen(extent, least, most):
    record = dict.fromkeys(("image", "albedo", "shading"), np.full((200, 200, 3), 30_000, "u2"))
    record["mask"] = np.full((200, 200), 65535, "u2")
    crop, rng = Cropper([], 64, 0, extent), np.random.default_rng(0)
    assert all(least < crop(record, rng).render.mask.mean() <= most for _ in range(8))


def test_one_dark_pixel_does_not_set_the_derived_shadings_scale():
    albedo, mask = np.full((20, 20, 3), 0.5), np.ones((20, 20))
    albedo[0, 0], albedo[0, 1] = 1e-4, 0
    shading = mit.derived_shading(np.full((20, 20, 3), 0.2), Layers(albedo, None, None, mask))
    assert shading[0, :3, 0] == pytest.approx([1, 0, 0.8])


def test_a_missing_object_is_named_with_instructions(tmp_path):
    (write_mit(tmp_path) / "MIT-intrinsic/data/box/reflectance.png").unlink()
    with pytest.raises(InputError, match=r"objects box\. Download"):
        sets.prepare("genmit", tmp_path / "tfds", tmp_path)
