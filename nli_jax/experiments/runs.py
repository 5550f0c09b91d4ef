"""The models that the tables share. Each is trained when it is first asked for."""

import copy
from pathlib import Path

from ml_collections import ConfigDict

from nli_jax.training.loop import train
from nli_jax.training.workdir import is_finished


class Runs:
    """Each method gives the workdir of a finished run, inside `workdir`."""

    def __init__(self, config: ConfigDict, workdir: Path) -> None:
        self._settings, self._workdir = config.experiment, workdir
        self._base = copy.deepcopy(config)
        with self._base.unlocked():
            del self._base["experiment"]

    def mirror_link(self, category: str = "", variant: str = "mirror_link", seed: int = 0) -> Path:
        """Trained on one category, or on all. `seed` is added to the config's."""
        config = self._on(category)
        config.model.variant = variant
        config.seed += seed
        name = "-".join(filter(None, [variant, category, f"seed{seed}" if seed else ""]))
        return self._finished(name, config)

    def direct_intrinsics(self) -> Path:
        config = self._on("")
        config.update(self._settings.direct)
        return self._finished("direct_intrinsics", config)

    def decoder_tuned(self, first: str, second: str) -> Path:
        """Trained on the first category; then, with the encoder frozen, on the second."""
        config = self._on(second)
        config.update(
            init_from=str(self.mirror_link(first)),
            freeze_encoder=True,
            num_steps=self._settings.decoder_steps,
        )
        return self._finished(f"mirror_link-{first}-{second}", config)

    def genmit_tuned(self) -> Path:
        config = self._on("")
        config.update(init_from=str(self.mirror_link()), num_steps=self._settings.genmit.num_steps)
        config.optimizer.learning_rate *= self._settings.genmit.rate
        config.data.update(sets=("genmit",), manual_dir=self._settings.mit)
        return self._finished("mirror_link-genmit", config)

    def _on(self, category: str) -> ConfigDict:
        config = copy.deepcopy(self._base)
        if category:
            config.data.sets = tuple(
                f"{name.split('/')[0]}/{category}" for name in config.data.sets
            )
        return config

    def _finished(self, name: str, config: ConfigDict) -> Path:
        if not is_finished(self._workdir / name, config):
            print(f"Training {name}", flush=True)
            train(config, self._workdir / name)
        return self._workdir / name
