"""Times a config's input pipeline alone, and how long a short run's step waits for it.

python benchmarks/pipeline.py --config=configs/default.py --config.num_steps=200
"""

import itertools
import statistics
import tempfile
import time

from absl import app, flags

import nli_jax.main
from nli_jax.data.pipeline import Share, training_batches
from nli_jax.training.curves import read_curves
from nli_jax.training.layer_task import LayerTask
from nli_jax.training.loop import open_data


def main(argv: list[str]) -> None:
    config = flags.FLAGS.config
    config.update(eval_examples=0, log_every=max(1, config.num_steps // 4))
    with tempfile.TemporaryDirectory() as workdir:
        flags.FLAGS["workdir"].parse(workdir)
        nli_jax.main.main(argv)
        curves = read_curves(workdir)
    speed, wait = (curves[f"speed/{name}"].values() for name in ("samples_a_second", "input_wait"))
    print(f"Training: {statistics.mean(speed):.1f} samples a second")
    print(f"The step waits for input {statistics.mean(wait):.1%} of the time")

    builders = open_data(config.data)
    prepare = LayerTask(config, builders).prepare
    batches = iter(training_batches(builders, config.data.weights, prepare, Share(16), 0))
    for label, count in (("while paints are made", 100), ("", 400), ("once warm", 100)):
        start = time.process_time()
        samples = sum(len(batch.seed) for batch in itertools.islice(batches, count))
        if label:
            rate = samples / (time.process_time() - start)
            print(f"Alone, {label}: {rate:.0f} samples a second for each core")


if __name__ == "__main__":
    app.run(main)
