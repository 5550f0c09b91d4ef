"""Peak memory, time and size of a build, at one size and at ten times that.

python benchmarks/build_memory.py [--objects N] -- NAME [options of `nli-jax build`]
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def measure(build: list[str], objects: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from nli_jax.cli import main; main()", "build", *build]
        command += [f"--objects={objects}", f"--data-dir={folder}"]
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.2)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"the build failed: run `nli-jax build {' '.join(build)}` to see why")
        splits = json.loads(next(Path(folder).rglob("dataset_info.json")).read_text())["splits"]
    count = sum(int(length) for split in splits for length in split["shardLengths"])
    size = sum(int(split["numBytes"]) for split in splits)
    return (
        f"{count} samples: peak {peak / 1e9:.2f} GB over all processes, "
        f"{seconds / count:.3f} s and {size / count / 1e3:.0f} kB a sample"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=35)
    parser.add_argument("build", nargs="+")
    arguments = parser.parse_args()
    for objects in (arguments.objects, 10 * arguments.objects):
        print(measure(arguments.build, objects), flush=True)


if __name__ == "__main__":
    main()
