"""Tables of errors, and their Markdown and LaTeX."""

import dataclasses
import re
from collections.abc import Mapping

from nli_jax.evaluation.published import Rows
from nli_jax.evaluation.results import RATIO, Estimate, Results
from nli_jax.evaluation.scores import METRIC_NAMES, NOTHING, PLAIN, Scores

QUOTED = " (quoted)"
PAPERS_COLUMNS = {
    f"{layer}/{name}": f"{layer} {name.upper()}"
    for name in METRIC_NAMES
    for layer in ("albedo", "shading")
}
SPECULAR_COLUMNS = {f"specular/{name}": name.upper() for name in METRIC_NAMES} | {
    PLAIN: "plain MSE",
    RATIO: "plain MSE over none's",
}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {c: f"\\{c}" for c in "&%$#_{}"} | {c: f"${c}$" for c in "<>|"}


@dataclasses.dataclass(frozen=True)
class Table:
    """`columns` gives each key's heading; a row may lack some keys. `corner` heads the names."""

    title: str
    columns: Mapping[str, str]
    rows: Mapping[str, Mapping[str, Estimate]]
    note: str = ""
    corner: str = "method"
    digits: int = 4

    def figure(self, value: float) -> str:
        return format(value, ".2e" if 0 < abs(value) < 1e-3 else f".{self.digits}f")

    def _cells(self) -> list[list[str]]:
        body = [
            [
                " ".join(name.split()),
                *(self.figure(row[k].value) if k in row else "" for k in self.columns),
            ]
            for name, row in self.rows.items()
        ]
        return [[self.corner, *self.columns.values()], *body]

    def markdown(self) -> str:
        """Padded, so that it also reads well in a terminal."""

        def escape(text: str) -> str:
            return re.sub(r"([\\|<>*`\[\]&]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)

        rows = [list(map(escape, row)) for row in self._cells()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        grid = "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
        return "\n\n".join(filter(None, [escape(self.title), grid, escape(self.note)])) + "\n"

    def latex(self) -> str:
        """A float for the booktabs package."""

        def escape(text: str) -> str:
            return text.translate(str.maketrans(_LATEX))

        # In braces, or a leading [ or * would be read as part of the line break before it.
        head, *body = (
            " & ".join([f"{{{escape(name)}}}", *map(escape, cells)]) + r" \\"
            for name, *cells in self._cells()
        )
        lines = [
            r"\begin{table*}\centering\small",
            rf"\caption{{{escape(f'{self.title}. {self.note}'.strip())}}}",
            rf"\begin{{tabular}}{{l{'r' * len(self.columns)}}}\toprule",
            rf"{head} \midrule",
            *body,
            r"\bottomrule\end{tabular}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


def quote(rows: Rows) -> dict[str, dict[str, Estimate]]:
    return {name + QUOTED: {k: Estimate(v) for k, v in row.items()} for name, row in rows.items()}


def extent(results: Results) -> str:
    counts = (len(results.images), "image"), (results.subjects, "object")
    return " of ".join(f"{count} {noun}{'s' * (count != 1)}" for count, noun in counts)


def layer_tables(
    title: str,
    results: Results,
    quoted: Rows,
    quoted_from: str,
    more: Mapping[str, Mapping[str, Estimate]] | None = None,
) -> list[Table]:
    """Albedo and shading in the paper's order; then the specular, of methods that predict one."""
    rows = results.estimates()
    glossy = {n: r for n, r in rows.items() if n == NOTHING or r[PLAIN] != rows[NOTHING][PLAIN]}
    tables = []
    for part, columns, measured in (
        ("albedo and shading", PAPERS_COLUMNS, rows),
        ("specular", SPECULAR_COLUMNS, glossy),
    ):
        theirs = quote({name: row for name, row in quoted.items() if row.keys() & columns.keys()})
        note = f"Means over {extent(results)}; lower is better."
        note += f" Quoted rows are from {quoted_from}" * bool(theirs)
        tables.append(
            Table(f"{title}: {part}", columns, {**measured, **(more or {}), **theirs}, note)
        )
    return tables


def brief_table(results: Mapping[str, Scores], columns: Mapping[str, str]) -> Table:
    """What a training run prints."""
    rows = {
        method: {f"{layer}/{k}": Estimate(v) for layer in scores for k, v in scores[layer].items()}
        for method, scores in results.items()
    }
    return Table("", columns, rows)
