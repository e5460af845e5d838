"""The JSON of the command-line contract, and plain tables."""

import os
import sys
import time
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import orjson

from grpotop.model.job import SlurmStatus
from grpotop.model.run import Ending, Run


def describe(run: Run) -> dict[str, object]:
    return {
        "name": encodable(run.name),
        "path": encodable(run.path),
        "state": run.progress.state.value,
        "step": run.progress.step,
        "max_steps": run.progress.max_steps,
        "steps_inferred": run.steps_inferred,
        "sources": [encodable(source.path) for source in run.sources],
        "problems": [encodable(problem) for problem in run.problems],
        "restarts": run.restarts,
        "trainer": run.roles.trainer,
        "roles": {role.name.lower(): encodable(name) for role, name in run.roles.names.items()},
        "components": {encodable(short): encodable(name) for short, name in run.roles.components.items()},
        "guessed": sorted(map(encodable, run.roles.guessed)),
        "ending": _ending(run.ending) if run.ending else None,
        "slurm": _slurm(run.slurm) if run.slurm else None,
    }


def _ending(ending: Ending) -> dict[str, object]:
    return {
        "cause": ending.cause.value,
        "evidence": ending.evidence,
        "source": encodable(ending.source) if ending.source else None,
        "line": ending.line,
        "advice": ending.advice,
        "summary": ending.summary,
        "frame": ending.frame,
    }


def _slurm(slurm: SlurmStatus) -> dict[str, object]:
    return {
        "id": slurm.id,
        "state": slurm.state,
        "node": slurm.node,
        "seconds_left": slurm.seconds_left(time.time()),
    }


def print_json(runs: Iterable[Mapping[str, object]], **beside: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(
        orjson.dumps({"runs": list(runs), **beside}, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n"
    )


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        print("  ".join(cells).rstrip())


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def encodable(text: str | Path) -> str:
    """A file name need not be UTF-8, and JSON must be."""
    return os.fspath(text).encode(errors="backslashreplace").decode()
