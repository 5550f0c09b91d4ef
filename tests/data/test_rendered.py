import collections
import importlib.util
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from nli_jax import InputError
from nli_jax.data import sets
from nli_jax.data.catalogue import split_of
from nli_jax.rendering.tracer import Render
from tests.scenes import BLUE, CUBE, GREEN, RED, write_files, write_maps, write_shapenet

needs_tfds_extra = pytest.mark.skipif(
    not importlib.util.find_spec("apache_beam"), reason="no `tfds` extra"
)
SMALL_SHARDS = (
    "import sys; from nli_jax.data import rendered; from nli_jax.cli import main;"
    "rendered.SHARD_RECORDS = 2; main(sys.argv[1:])"
)


def records(builder):
    return {split: list(builder.as_data_source(split)) for split in builder.info.splits}


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    return write_shapenet(tmp_path_factory.mktemp("shapenet"))


@pytest.fixture(scope="module")
def shapenet(download, tmp_path_factory):
    return sets.prepare("shapenet_intrinsics", tmp_path_factory.mktemp("tfds"), download, size=32)


def test_training_objects_get_every_map_and_test_objects_one_image(shapenet):
    found = records(shapenet)
    maps = {split: collections.defaultdict(list) for split in found}
    for split, record in ((name, r) for name in found for r in found[name]):
        maps[split][record["object"].decode()].append(record["envmap"].decode())
        assert split_of(record["object"].decode().split("/")[1]) == split
    assert len(maps["train"]) + len(maps["test"]) == 10
    assert {tuple(sorted(names)) for names in maps["train"].values()} == {("dawn", "dusk")}
    assert {len(names) for names in maps["test"].values()} == {1}


def test_a_record_holds_the_layers_and_how_they_were_made(shapenet):
    colours = {b"car": RED, b"chair": GREEN, b"sofa": BLUE}
    for record in records(shapenet)["train"]:
        render = Render(*(record[name] for name in Render._fields))
        assert np.abs(render.albedo[render.mask > 0] - colours[record["category"]]).max() < 1e-3
        assert render.shading[0][render.mask > 0].mean() > 0.1
        assert np.linalg.norm(record["view"]["position"]) == pytest.approx(2)
        assert record["material"]["lobe"] == b"phong"
        assert 0 <= record["material"]["ks"] <= 0.3
    assert shapenet.info.metadata["tracers"][0].startswith(("fast/", "stock/"))


def test_a_built_set_opens_without_its_sources_but_not_for_other_ones(shapenet, tmp_path):
    assert (
        sets.prepare("shapenet_intrinsics", shapenet.data_dir_root, size=32).data_dir
        == shapenet.data_dir
    )
    more = write_files(write_shapenet(tmp_path), {"02958343/new/model.obj": CUBE})
    with pytest.raises(InputError, match="built from other meshes"):
        sets.prepare("shapenet_intrinsics", shapenet.data_dir_root, more, size=32)


def test_missing_sources_come_with_instructions(download, tmp_path):
    with pytest.raises(InputError, match=r"no airplane meshes.*huggingface"):
        sets.prepare("shapenet_intrinsics/airplane", tmp_path, download)
    with pytest.raises(InputError, match=r"no environment maps.*polyhaven"):
        sets.prepare("shapenet_intrinsics/car", tmp_path, download / "02958343")
    with pytest.raises(InputError, match=r"bad\.hdr"):
        sets.prepare(
            "mesh_intrinsics", tmp_path, download, write_files(tmp_path / "maps", {"bad.hdr": "x"})
        )
    with pytest.raises(InputError, match="it has: all, car"):
        sets.prepare("shapenet_intrinsics/bus", tmp_path, download)


def test_broken_and_hanging_meshes_are_skipped_and_listed_and_maps_held_out(tmp_path, capsys):
    files = {f"model{n}.obj": CUBE for n in range(8)} | {
        "broken.glb": "x",
        "bare.obj": "mtllib gone.mtl\n" + CUBE,
    }
    folder = write_files(tmp_path / "meshes", files)
    write_maps(folder / "envmaps", ("dawn", "dusk", "street_lamp"))
    os.mkfifo(folder / "hangs.obj")
    builder = sets.prepare("mesh_intrinsics", tmp_path / "tfds", folder, size=16, timeout=15)

    skipped = builder.info.metadata["skipped"]
    assert set(skipped) == {"broken.glb", "hangs.obj"}
    assert "more than 15 seconds" in skipped["hangs.obj"]
    assert builder.info.metadata["missing_files"] == {"bare.obj": ["gone.mtl"]}
    assert "2 skipped, 1 with missing" in capsys.readouterr().err
    found = records(builder)
    assert len({record["object"] for split in found.values() for record in split}) == 9
    train, test = ({record["envmap"] for record in found[split]} for split in ("train", "test"))
    assert b"street_lamp" in test
    assert not train & test


def test_a_killed_build_keeps_its_finished_shards_and_ends_the_same(download, shapenet, tmp_path):
    arguments = [
        "build",
        "shapenet_intrinsics",
        "--size=32",
        f"--manual-dir={download}",
        f"--data-dir={tmp_path}",
    ]
    command = [sys.executable, "-c", SMALL_SHARDS, *arguments]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as build:
        while not (reports := list(tmp_path.glob("*/*/rendering/*.json"))):
            assert build.poll() is None
            time.sleep(0.005)
        build.send_signal(signal.SIGSTOP)
        workers = psutil.Process(build.pid).children(recursive=True)
        build.kill()
    assert not list(tmp_path.glob("*/*/1.0.0"))
    finished = {report.with_suffix(".array_record").stat().st_mtime_ns for report in reports}

    subprocess.run(command, check=True, capture_output=True)
    assert finished <= {
        shard.stat().st_mtime_ns for shard in tmp_path.glob("*/*/1.0.0/*.array_record*")
    }
    np.testing.assert_equal(
        records(sets.prepare("shapenet_intrinsics", tmp_path, size=32)), records(shapenet)
    )
    assert [path.name for path in tmp_path.glob("shapenet_intrinsics/all_size32/*")] == ["1.0.0"]
    assert all(not w.is_running() or w.status() == psutil.STATUS_ZOMBIE for w in workers)


@needs_tfds_extra
def test_two_beam_workers_write_the_same_records(python, download, shapenet, tmp_path):
    beam = "--beam=--direct_num_workers=2 --direct_running_mode=multi_processing"
    done = python(
        "-c",
        SMALL_SHARDS,
        "build",
        "shapenet_intrinsics",
        "--size=32",
        f"--manual-dir={download}",
        f"--data-dir={tmp_path}",
        beam,
    )
    assert done.returncode == 0, done.stderr
    assert "Rendering:" not in done.stderr
    np.testing.assert_equal(
        records(sets.prepare("shapenet_intrinsics", tmp_path, size=32)), records(shapenet)
    )
