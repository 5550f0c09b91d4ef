"""Times decomposing a small and a large JPEG, through the command and through Python.

python benchmarks/decompose.py PHOTOGRAPH
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

SIZES = ((256, 256), (6000, 4000))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Image.open(sys.argv[1]) as photograph:
        files = [Path(folder, f"{width}x{height}.jpg") for width, height in SIZES]
        for file, size in zip(files, SIZES, strict=True):
            photograph.convert("RGB").resize(size).save(file, quality=92)
            command = [sys.executable, "-c", "from nli_jax.cli import main; main()", "decompose"]
            start = time.perf_counter()
            subprocess.run([*command, file, "-o", folder], check=True, capture_output=True)
            seconds = time.perf_counter() - start
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
            print(f"{file.stem}, command: {seconds:.1f} s, {peak:.1f} GB")

        # Only now: a child's peak memory would count this process's.
        from nli_jax import decompose

        decompose(files[0])
        for file, repeats in zip(files, (20, 1), strict=True):
            start = time.perf_counter()
            for _ in range(repeats):
                decompose(file)
            print(f"{file.stem}, Python, warm: {(time.perf_counter() - start) / repeats:.3f} s")


if __name__ == "__main__":
    main()
