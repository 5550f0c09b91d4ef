"""What the loop needs to know of what is being learned."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import flax.linen as nn
import jax
from PIL import Image

from nli_jax.data.pipeline import Preparer


class Task(Protocol):
    """Layers from true layers, or lightness from judgements.

    Attributes:
        prepare: turns a record into an example, which has a uint32 `seed`.
        terms: the names of the loss's terms.
        headings: the columns of `score` that a run prints.
    """

    @property
    def prepare(self) -> Preparer: ...
    @property
    def terms(self) -> Sequence[str]: ...
    @property
    def headings(self) -> Mapping[str, str]: ...

    def initial_variables(self, network: nn.Module, seed: int) -> dict[str, Any]: ...

    def objective(self, apply: Callable[..., Any], params: Any, batch: Any) -> dict[str, jax.Array]:
        """See `step.Objective`."""

    def score(self, apply: Callable[..., Any], batch: Any) -> tuple[Any, jax.Array, Any]:
        """Each example's errors by method and column, whether it counts, and what `draw` takes."""

    def draw(self, pictures: Any) -> Image.Image: ...
