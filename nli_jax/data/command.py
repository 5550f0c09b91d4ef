"""Fits a builder to the `tfds build` command. The classes in `datasets/` inherit this first."""

from typing import Any

from nli_jax.errors import one_line_errors


class ForTfdsCommand:
    """With no `--config`, only the first is built. A user's mistake ends in one line."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        builder: Any = cls
        # The command builds all that BUILDER_CONFIGS lists, but looks names up in builder_configs.
        builder.builder_configs = dict(builder.builder_configs)
        builder.BUILDER_CONFIGS = builder.BUILDER_CONFIGS[:1]

    def download_and_prepare(self, **options: Any) -> None:
        with one_line_errors():
            super().download_and_prepare(**options)  # type: ignore[misc]
