import json

import numpy as np
import pytest

from nli_jax import metrics
from nli_jax.cli import main
from nli_jax.data import mit
from nli_jax.evaluation.retinex import retinex


def test_the_default_model_beats_the_papers_row_in_all_six_columns(shared_data, tmp_path):
    main(["evaluate", "mit", "--data", str(shared_data / "mit"), "-o", str(tmp_path)])
    results = json.loads((tmp_path / "results.json").read_text())

    def row(method):
        return [
            results[method][x][m] for x in ("albedo", "shading") for m in ("mse", "lmse", "dssim")
        ]

    assert row("do nothing") == pytest.approx(
        [0.0762, 0.0697, 0.1883, 0.0518, 0.0337, 0.2417], abs=1e-4
    )
    quoted = [0.0468, 0.0752, 0.1825, 0.0194, 0.0318, 0.1667]
    assert all(ours < theirs for ours, theirs in zip(row("default"), quoted, strict=True))


def test_retinex_gets_grosses_scores(shared_data):
    def grey(x):
        padding = [(0, 640 - extent) for extent in x.shape[:2]]
        return np.pad(np.atleast_3d(x).mean(axis=-1), padding)[..., None]

    scores = []
    for folder in (x for split in mit.SPLITS for x in mit.find_objects(shared_data / "mit", split)):
        if folder.name not in ("apple", "pear", "phone", "potato"):
            truth, image = mit.read_truth(folder), mit.read_image(folder, "diffuse")
            mask, extent = grey(truth.mask)[..., 0], np.array(truth.mask.shape)
            found = [retinex(image, truth.mask, colour) for colour in (False, True)]
            scores.append(
                [
                    [metrics.lmse(grey(x[i]), grey(truth[i]), mask, extent) for i in (0, 1)]
                    for x in found
                ]
            )
    assert np.mean(scores, axis=(0, 2)) == pytest.approx([0.0408, 0.0298], abs=2e-4)
