import collections
import tarfile

import pytest

from nli_jax import InputError
from nli_jax.data.catalogue import (
    SYNSETS,
    Map,
    find_maps,
    find_meshes,
    find_shapenet,
    procedural_items,
    split_of,
)
from tests.scenes import CUBE, write_files, write_shapenet


def test_a_fifth_of_all_names_is_held_out_and_always_the_same_ones():
    held_out = [n for n in range(5000) if split_of(f"model{n}") == "test"]
    assert len(held_out) == pytest.approx(1000, abs=80)
    assert held_out[:5] == [6, 7, 11, 12, 13]


def test_procedural_objects_keep_their_proportions_and_another_seed_shares_none():
    first, other = (procedural_items(40, {"pot": 3, "statue": 1}, seed) for seed in (0, 1))
    assert collections.Counter(item.category for item in other) == {"pot": 30, "statue": 10}
    assert len({item.name for item in first + other}) == 80
    assert [item.name for item in procedural_items(3)] == ["figurine/0", "sheet/1", "box/2"]


def test_shapenet_is_found_in_every_layout_and_by_synset(tmp_path):
    write_files(write_shapenet(tmp_path), {"stray.obj": CUBE, "__MACOSX/02958343/x/model.obj": ""})
    categories = collections.Counter(item.category for item in find_shapenet(tmp_path))
    assert categories == {"car": 4, "chair": 3, "sofa": 3}
    assert [i.name for i in find_shapenet(tmp_path, SYNSETS["sofa"])] == [
        f"04256520/sofa{n}" for n in range(3)
    ]
    assert len(find_shapenet(tmp_path / "02958343")) == 4


def test_a_model_that_is_both_zipped_and_unpacked_counts_once(tmp_path):
    write_files(write_shapenet(tmp_path), {"04256520/sofa0/models/model_normalized.obj": CUBE})
    assert len(find_shapenet(tmp_path)) == 10


def test_an_unfinished_download_is_named(tmp_path):
    with pytest.raises(InputError, match=r"02691156\.zip is damaged"):
        find_shapenet(write_files(tmp_path, {"02691156.zip": "PK"}))


@pytest.mark.parametrize(
    "index",
    [
        b"file,family,category\nmugs/a.obj,set one,cup\n",
        "Meshes\r\n\r\nFile; Family; Category\r\nMugs\\A.obj; Set One; CUP\r\n;;\r\n".encode(
            "utf-16"
        ),
    ],
)
def test_an_index_gives_families_and_folders_give_categories(tmp_path, index):
    files = dict.fromkeys(
        ["x/mugs/a.obj", "x/mugs/b.OBJ", "x/mugs/b.ply", "x/mugs/._b.obj", "x/notes.txt"], CUBE
    )
    found = find_meshes(write_files(tmp_path, files | {"x/index.csv": index}))
    assert [(i.category, i.family) for i in found] == [
        ("cup", "set one"),
        ("mugs", "x/mugs/b"),
        ("mugs", "x/mugs/b"),
    ]


def test_numbered_maps_of_one_place_are_a_family(tmp_path):
    names = ("studio_01", "studio_02_4k", "studio")
    assert {Map(name, tmp_path).family for name in names} == {"studio"}


def test_the_default_models_meshes_and_maps_split_as_the_tables_need(shared_data, tmp_path):
    with tarfile.open(shared_data / "meshes.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    items = find_meshes(tmp_path)
    assert len({item.family for item in items}) < len(items) == 353
    for category in SYNSETS:
        assert {split_of(i.family) for i in items if i.category == category} == {"train", "test"}
    sides = {m.name: split_of(m.family) for m in find_maps(shared_data / "envmaps")}
    assert list(sides.values()).count("test") == 11
    assert sides["studio_small_03"] == sides["studio_small_05"] == sides["blender_studio"]
