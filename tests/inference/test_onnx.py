import os

import jax
import numpy as np
import pytest

from nli_jax.inference.model import load_model, look
from nli_jax.inference.weights import write_weights
from nli_jax.models import build_model

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnxruntime = pytest.importorskip("onnxruntime")


def test_onnx_runtime_gives_each_networks_layers_at_two_sizes(python, photograph, tmp_path):
    rng, models = np.random.default_rng(0), ["default"]
    for name in ("mirror_link", "skip3"):
        settings = {"name": "mirror_link", "width": 1 / 16, "variant": name, "size": 64}
        shapes = jax.eval_shape(
            build_model(settings).init, jax.random.key(0), np.zeros((1, 32, 32, 3))
        )
        variables = jax.tree.map(lambda x: rng.uniform(0, 0.03, x.shape), shapes)
        write_weights(tmp_path / name, settings, variables)
        models.append(str(tmp_path / name))
    # In another process, because jax2onnx patches JAX.
    script = (
        "import sys, nli_jax.cli\n"
        "for i, m in enumerate(sys.argv[2:]):\n"
        "    nli_jax.cli.main(['export', m, '-o', f'{sys.argv[1]}/{i}.onnx'])"
    )
    done = python("-c", script, tmp_path, *models)
    assert done.returncode == 0, done.stderr
    for index, name in enumerate(models):
        session, model = onnxruntime.InferenceSession(tmp_path / f"{index}.onnx"), load_model(name)
        for count, height, width in ((1, 64, 96), (2, 96, 32)):
            image, mask = (np.stack([x[:height, :width]] * count) for x in photograph)
            found = session.run(["albedo", "shading", "specular"], {"image": image, "mask": mask})
            expected = jax.jit(look, static_argnums=0)(model.network, model.variables, image, mask)
            assert expected.albedo.std() > 0
            for ours, theirs in zip(found, expected, strict=False):
                np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4 * theirs.max())
