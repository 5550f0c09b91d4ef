import json
from pathlib import Path

import nbclient
import nbformat
import pytest

from tests.training.runs import SMALL

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"


@pytest.fixture(autouse=True)
def eight_devices(monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "8")


def execute(name, **parameters):
    """What the notebook prints, and how many pictures it shows."""
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    assert all(f"{key} = " in cell.source for key in parameters)
    cell.source += "".join(f"\n{key} = {value!r}" for key, value in parameters.items())
    nbclient.execute(notebook, cwd=NOTEBOOKS, timeout=400)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return json.dumps(outputs), sum("image/png" in output.get("data", ()) for output in outputs)


def test_decompose(tmp_path):
    _, pictures = execute("decompose", OUTPUT=str(tmp_path))
    assert pictures == 2
    assert (tmp_path / "still-life-edited.tif").is_file()


def test_train(tiny_set, tmp_path):
    data = {
        "data.sets": ("procedural_intrinsics/quickstart",),
        "data.dir": str(tiny_set.data_dir_root),
    }
    text, pictures = execute("train", FOLDER=str(tmp_path), CHANGES=SMALL | data)
    assert "on 8 devices" in text and pictures == 3
    assert (tmp_path / "compact/checkpoints/120").is_dir()
    assert (tmp_path / "compact.safetensors").is_file()


def test_evaluate(tmp_path):
    changes = {"data.objects": 6, "data.views": 1, "data.test_views": 1, "num_steps": 2}
    changes |= dict.fromkeys(
        ["data.size", "data.crop", "model.size", "experiment.direct.model.size"], 32
    )
    changes |= dict.fromkeys(["model.width", "experiment.direct.model.width"], 1 / 16)
    text, _ = execute("evaluate", FOLDER=str(tmp_path), CHANGES=changes | {"experiment.seeds": 1})
    assert "Table 1: albedo and shading" in text
    rows = json.loads((tmp_path / "small/tables/table1/results.json").read_text())
    assert list(rows) == ["Mirror-Link", "DI*", "grey Retinex", "colour Retinex", "do nothing"]
    assert "default" in json.loads((tmp_path / "evaluation/results.json").read_text())
