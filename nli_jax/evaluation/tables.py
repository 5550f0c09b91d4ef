"""Scores as text and as files."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from nli_jax.evaluation.scores import COLUMNS, Scores
from nli_jax.files import write_text


def markdown_table(results: Mapping[str, Scores]) -> str:
    """A row for each method, padded so that it also reads well in a terminal."""
    keys = [column.split("/") for column in COLUMNS]
    rows = [["method", *(f"{layer} {name.removeprefix('plain_').upper()}" for layer, name in keys)]]
    for method, scores in results.items():
        label = re.sub(r"([\\|<>*`\[\]&])", r"\\\1", " ".join(method.split()))
        numbers = (
            format(scores[layer][name], ".2e" if layer == "specular" else ".4f")
            for layer, name in keys
        )
        rows.append([label, *numbers])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def write_results(folder: Path, results: Mapping[str, Scores]) -> None:
    """Writes `results.json` and `results.md`."""
    write_text(folder / "results.json", json.dumps(results, indent=2) + "\n")
    write_text(folder / "results.md", markdown_table(results))
