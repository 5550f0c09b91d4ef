"""The shipped model: the compact network, on procedural objects and on a folder of meshes.

It takes the four runs of `STAGES`, each from the last one's weights. The `close` ones use new,
glossier renders. After a short `finish`, less pale paint is taken for a highlight.
docs/model.md has the commands, the cost and the errors.
"""

from ml_collections import ConfigDict

from nli_jax.errors import InputError
from nli_jax.training.config import default_config

STAGES = ("", "finish", "close", "close-finish")


def get_config(stage: str = "") -> ConfigDict:
    if stage not in STAGES:
        later = ", ".join(STAGES[1:])
        raise InputError(f"unknown stage {stage!r}: use {later}, or nothing for the first run")
    config = default_config()
    config.seed = STAGES.index(stage)
    views = "close" if stage.startswith("close") else "photo"
    config.data.sets = (
        f"procedural_intrinsics/{views}",
        f"mesh_intrinsics/{views}",
        "mesh_intrinsics/paper",
    )
    config.data.weights = (0.6, 0.2, 0.2)
    config.data.chances.plain = 0.9
    config.data.paints = 4096
    config.batch_size = 32
    config.num_steps = 6400
    config.optimizer.update(decay=0.8, weight_decay=0.1)
    config.eval_every = 3200
    if stage:
        config.init_from = f"runs/default-{STAGES[config.seed - 1]}".rstrip("-")
        config.optimizer.decay = 0.95
    if stage.startswith("close"):
        config.data.chances.relief = 0.3
    if stage == "close":
        config.update(num_steps=4800, eval_every=4800, caution=1.5)
        config.optimizer.update(learning_rate=1.6e-3, warmup=0.01)
        config.data.update(paints=6144)
        config.data.chances.update(markings=0.5, blush=0.4, gloss=0.55)
    if stage.endswith("finish"):
        config.update(num_steps=300, caution=2.0)
        config.optimizer.update(learning_rate=4e-4, warmup=0.05)
        config.data.update(paints=512)
        config.data.chances.update(markings=0.6, blush=0.5, gloss=0.45)
    return config
