"""Everything that an evaluation writes."""

import csv
import dataclasses
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from nli_jax.evaluation.gallery import Plate
from nli_jax.evaluation.results import Results
from nli_jax.evaluation.tables import QUOTED, Table
from nli_jax.files import write_json, write_text

LEGEND = (
    "The worst cases of the first method come first. Albedo and shading are shown at their best "
    "scale. An error runs from black to pale yellow, which is a quarter of white or more."
)


@dataclasses.dataclass(frozen=True)
class Report:
    title: str
    results: Results
    tables: Sequence[Table]
    plates: Sequence[Plate]
    legend: str = LEGEND

    def markdown(self) -> str:
        return "\n".join(table.markdown() for table in self.tables)

    def write(self, folder: Path) -> None:
        """With no truth there is nothing to score, and only report.html is written."""
        write_text(folder / "report.html", self._html())
        if not self.tables:
            return
        write_json(folder / "results.json", self.results.scores())
        write_json(folder / "tables.json", [_as_json(table) for table in self.tables])
        write_text(folder / "results.md", self.markdown())
        write_text(folder / "results.tex", "\n".join(table.latex() for table in self.tables))
        write_text(folder / "images.csv", self._csv())

    def _html(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("nli_jax.evaluation", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
        )
        return templates.get_template("report.html").render(report=self, quoted=QUOTED)

    def _csv(self) -> str:
        def text(cell: str) -> str:
            """A spreadsheet would run a cell that starts like a formula."""
            return f"'{cell}" if cell.lstrip()[:1] in tuple("=+-@") else cell

        stream = io.StringIO()
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(["method", "image", "object", "category", *self.results.columns])
        for method, rows in self.results.errors.items():
            for image, row in zip(self.results.images, rows, strict=True):
                writer.writerow([*map(text, (method, *image)), *(f"{x:.6g}" for x in row)])
        return stream.getvalue()


def _as_json(table: Table) -> dict[str, Any]:
    rows = {
        name: {key: row[key]._asdict() for key in table.columns if key in row}
        for name, row in table.rows.items()
    }
    return {"title": table.title, "note": table.note, "rows": rows}
