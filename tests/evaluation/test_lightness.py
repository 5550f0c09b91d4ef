import json

import numpy as np
import pytest
from PIL import Image

import nli_jax
from nli_jax.cli import main
from nli_jax.imaging.reading import read_picture
from tests.scenes import IIW_IDS, write_iiw


def test_one_table_has_models_baselines_and_outputs_at_both_deltas(tmp_path):
    write_iiw(tmp_path / "iiw")
    (tmp_path / "theirs").mkdir()
    for name in IIW_IDS[::5]:
        with Image.open(tmp_path / f"iiw/iiw-dataset/data/{name}.png") as image:
            Image.fromarray(np.asarray(image)[:1].repeat(image.height, 0)).save(
                tmp_path / f"theirs/{name}-r.png"
            )
    rows = [
        "--model",
        "default",
        "--baseline",
        "grey-retinex",
        "--outputs",
        f"theirs={tmp_path / 'theirs'}",
    ]
    command = ["evaluate", "iiw", "--data", str(tmp_path / "iiw"), *rows, "-o", str(tmp_path)]
    main(command)
    scores = {
        k: v["albedo"] for k, v in json.loads((tmp_path / "results.json").read_text()).items()
    }
    assert list(scores) == ["default", "theirs", "grey Retinex", "plain intensity", "all equal"]
    assert scores["plain intensity"] == {
        "whdr": 0.25,
        "error_rate": 0.5,
        "best_whdr": 0,
        "best_error_rate": 0,
    }
    assert scores["theirs"] == {"whdr": 0, "error_rate": 0}
    assert scores["all equal"]["whdr"] == 0.75
    assert "CNN-ImageNet (quoted)" in (tmp_path / "results.md").read_text()

    (tmp_path / "theirs/30-r.png").unlink()
    with pytest.raises(SystemExit, match="no albedo for 1 of 2"):
        main(command)


def test_the_command_maps_the_default_albedo_and_compares_two_points(example, tmp_path, capfd):
    albedo = nli_jax.decompose(example)
    grey = np.where(albedo.mask == 1, albedo.albedo.mean(axis=-1), np.nan)
    dark, light = (
        "{1},{0}".format(*np.unravel_index(f(grey), grey.shape))
        for f in (np.nanargmin, np.nanargmax)
    )
    for points, verdict in (((dark, light), "Point 2 is lighter"), ((dark, dark), "about equal")):
        main(["lightness", str(example), "--points", *points, "-o", str(tmp_path)])
        assert verdict in capfd.readouterr().out
    found = read_picture(tmp_path / "still-life/lightness.png").rgb[..., 0]
    assert np.nanmax(np.abs(found - grey)) < 1e-3
    assert (tmp_path / "still-life/comparison.png").is_file()
    with pytest.raises(SystemExit, match="9999,3 is outside"):
        main(["lightness", str(example), "--points", dark, "9999,3", "-o", str(tmp_path)])
