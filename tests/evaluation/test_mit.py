import json

import pytest

from nli_jax.cli import main
from nli_jax.evaluation.scores import COLUMNS, nest
from nli_jax.evaluation.tables import markdown_table


def test_the_default_model_beats_the_papers_row_in_all_six_columns(shared_data, tmp_path):
    main(["evaluate", "mit", "--data", str(shared_data / "mit"), "-o", str(tmp_path)])
    results = json.loads((tmp_path / "results.json").read_text())

    def row(method):
        return [
            results[method][layer][m]
            for layer in ("albedo", "shading")
            for m in ("mse", "lmse", "dssim")
        ]

    assert row("do nothing") == pytest.approx(
        [0.0762, 0.0697, 0.1883, 0.0518, 0.0337, 0.2417], abs=1e-4
    )
    quoted = [0.0468, 0.0752, 0.1825, 0.0194, 0.0318, 0.1667]
    assert all(ours < theirs for ours, theirs in zip(row("default"), quoted, strict=True))


def test_a_methods_name_stays_text_in_a_table():
    table = markdown_table({"a|b\n<i>": nest(dict.fromkeys(COLUMNS, 0.5))})
    assert table.splitlines()[2].startswith(r"| a\|b \<i\> | 0.5000")
