"""The JSON of the command-line contract, and plain tables."""

import os
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import orjson

from grpotop.model import Run


def describe(run: Run) -> dict[str, object]:
    return {
        "name": _encodable(run.name),
        "path": _encodable(run.path),
        "state": run.progress.state.value,
        "step": run.progress.step,
        "max_steps": run.progress.max_steps,
        "steps_inferred": run.steps_inferred,
        "sources": [_encodable(source.path) for source in run.sources],
        "problems": [_encodable(problem) for problem in run.problems],
        "restarts": run.restarts,
        "trainer": run.roles.trainer,
    }


def print_json(runs: Iterable[Mapping[str, object]]) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(orjson.dumps({"runs": list(runs)}, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        print("  ".join(cells).rstrip())


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _encodable(text: str | Path) -> str:
    """A file name need not be UTF-8, and JSON must be."""
    return os.fspath(text).encode(errors="backslashreplace").decode()
