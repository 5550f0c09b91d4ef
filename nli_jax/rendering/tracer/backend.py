"""Finds a Mitsuba variant that works on this machine.

Dr.Jit aborts the whole process on some LLVM builds, so each candidate is tried in a child first.
"""

import functools
import glob
import importlib
import os
import re
import subprocess
import sys
from typing import Any

CUDA, LLVM, SCALAR = "cuda_ad_rgb", "llvm_ad_rgb", "scalar_rgb"
_LLVM_VARIABLE = "DRJIT_LIBLLVM_PATH"

_LLVM_PLACES = (
    "/usr/lib/*-linux-gnu/libLLVM*.so*",
    "/usr/lib*/libLLVM*.so*",
    "/usr/lib*/llvm*/lib*/libLLVM*.so*",
    "/opt/homebrew/opt/llvm*/lib/libLLVM.dylib",
    "/usr/local/opt/llvm*/lib/libLLVM.dylib",
    "C:/Program Files/LLVM/bin/LLVM-C.dll",
    f"{glob.escape(sys.base_prefix)}/lib/libLLVM*",
)

_PROBE = f"""
import mitsuba as mi
mi.set_variant("{CUDA}", "{LLVM}")
scene = mi.load_dict(dict(
    type="scene", shape=dict(type="cube"), light=dict(type="constant"),
    integrator=dict(type="path"),
    sensor=dict(type="perspective", film=dict(type="hdrfilm", width=2, height=2)),
))
mi.render(scene, spp=4).numpy()
print(mi.variant())
"""


@functools.cache
def best_variant() -> str:
    """CUDA or LLVM if one works, and otherwise the scalar variant."""
    # Dr.Jit picks its LLVM on import. After that, or when the user names one, there is no choice.
    settled = "drjit" in sys.modules or bool(os.environ.get(_LLVM_VARIABLE))
    others = [] if settled else [{_LLVM_VARIABLE: path} for path in _llvm_libraries()]
    for setting in ({}, *others):
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE],
            env=os.environ | setting,
            capture_output=True,
            text=True,
        )
        if probe.returncode == 0:
            os.environ.update(setting)
            return probe.stdout.split()[-1]
    print(
        "Rendering on Mitsuba's slow scalar tracer: for the fast one, install LLVM 19 or later "
        f"(apt install libllvm19, or brew install llvm) and unset {_LLVM_VARIABLE}.",
        file=sys.stderr,
    )
    return SCALAR


@functools.cache
def import_mitsuba() -> Any:
    """Imports it quietly: Dr.Jit complains of a missing LLVM, and `best_variant` has said so."""
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        return importlib.import_module("mitsuba")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _llvm_libraries() -> list[str]:
    """The newest first."""
    found = {os.path.realpath(path) for place in _LLVM_PLACES for path in glob.glob(place)}
    shared = [path for path in found if not path.endswith(".a")]

    def version(path: str) -> int:
        return max(map(int, re.findall(r"(?i)llvm\D{0,4}(\d+)", path)), default=0)

    return sorted(shared, key=lambda path: (-version(path), path))
