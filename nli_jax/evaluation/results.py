"""Each method's errors on each image, and their means with bootstrap intervals."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nli_jax.evaluation.scores import COLUMNS, NOTHING, PLAIN, Scores, nest

RATIO = "specular/plain_ratio"
"""The specular's squared error over that of predicting none, each summed over the images."""

_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A figure, with its 95% interval if it has one."""

    value: float
    interval: tuple[float, float] | None = None


class Tested(NamedTuple):
    name: str
    subject: str
    category: str


@dataclasses.dataclass(frozen=True)
class Results:
    """`errors` holds, by method, a row for each of `images` with a number for each of `columns`.

    A method may lack the last columns.
    """

    images: Sequence[Tested]
    errors: dict[str, np.ndarray]
    columns: Sequence[str] = COLUMNS

    def within(self, category: str) -> "Results":
        kept = [i for i, image in enumerate(self.images) if image.category == category]
        errors = {method: rows[kept] for method, rows in self.errors.items()}
        return Results([self.images[i] for i in kept], errors, self.columns)

    @property
    def subjects(self) -> int:
        return len({image.subject for image in self.images})

    def estimates(self) -> dict[str, dict[str, Estimate]]:
        """By method and column. The intervals resample whole objects, the same for each method."""
        if not self.images:
            return {method: {} for method in self.errors}
        means = self._resampled_means()
        estimates = {}
        for method, table in means.items():
            columns = dict(zip(self.columns, table.T, strict=False))
            if PLAIN in columns and (none := means[NOTHING][:, self.columns.index(PLAIN)]).all():
                columns[RATIO] = columns[PLAIN] / none
            estimates[method] = {name: self._estimate(x) for name, x in columns.items()}
        return estimates

    def scores(self) -> dict[str, Scores]:
        estimates = self.estimates().items()
        return {method: nest({k: e.value for k, e in row.items()}) for method, row in estimates}

    def _estimate(self, means: np.ndarray) -> Estimate:
        low, high = np.percentile(means[1:], [2.5, 97.5])
        return Estimate(float(means[0]), (float(low), float(high)) if self.subjects > 1 else None)

    def _resampled_means(self) -> dict[str, np.ndarray]:
        """[1 + resamples, columns] by method; the first row is of the images as they are."""
        _, subject = np.unique([image.subject for image in self.images], return_inverse=True)
        ends = np.cumsum([rows.shape[1] for rows in self.errors.values()])
        sums = np.zeros((self.subjects, 1 + ends[-1]))
        np.add.at(sums, subject, np.column_stack([np.ones(len(subject)), *self.errors.values()]))
        rng = np.random.default_rng(0)
        drawn = (sums[rng.integers(len(sums), size=len(sums))] for _ in range(_RESAMPLES))
        totals = np.array([sums.sum(axis=0), *(rows.sum(axis=0) for rows in drawn)])
        means = np.split(totals[:, 1:] / totals[:, :1], ends[:-1], axis=1)
        return dict(zip(self.errors, means, strict=True))
