import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import jax
import numpy as np
import pytest

from nli_jax.data import sets
from nli_jax.imaging.reading import read_picture

ROOT = Path(__file__).parent.parent

jax.config.update("jax_num_cpu_devices", 8)
# Compiling is most of the tests' time.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
hypothesis.settings.register_profile(
    "quick",
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    phases=["explicit", "generate"],
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def compile_each_step_once(tmp_path_factory):
    """Here and in child processes. Nothing is written to the user's own caches."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    settings = {"jax_compilation_cache_dir": str(folder / "xla")}
    settings["jax_persistent_cache_min_compile_time_secs"] = 0.3
    for name, value in settings.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


@pytest.fixture(scope="session")
def shared_data():
    """Public meshes, maps and photographs, which are not part of the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data")
    return folder


@pytest.fixture(scope="session")
def example():
    return ROOT / "examples" / "still-life.png"


@pytest.fixture(scope="session")
def photograph(example):
    """The example at a quarter of its size, as a linear image and a mask."""
    rgb, alpha = read_picture(example)
    return np.ascontiguousarray(rgb[::4, ::4]), (alpha[::4, ::4] > 0.5).astype(np.float32)


@pytest.fixture(scope="session")
def tiny_set(tmp_path_factory):
    """Fifteen procedural objects at 32x32."""
    return sets.prepare(
        "procedural_intrinsics/quickstart", tmp_path_factory.mktemp("tfds"), size=32, objects=15
    )


@pytest.fixture(scope="session")
def python():
    """Runs Python in a new process, from the project's root."""

    def run(*arguments, env=None):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=400
        )

    return run
