"""`grpotop export`"""

import csv
import math
import sys
from collections.abc import Mapping, Sequence

import numpy as np

from grpotop.analysis.summary import matching_metrics
from grpotop.commands.loading import loaded_runs
from grpotop.commands.output import describe, encodable, print_json
from grpotop.errors import UsageError, warn
from grpotop.formatting import printable
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX, StudyRequest
from grpotop.model.series import Floats, Series

_ROWS_A_BLOCK = 5000


def export(paths: Sequence[str], globs: Sequence[str], *, as_json: bool) -> int:
    derived = [glob for glob in globs if glob.startswith(DERIVED_PREFIX)]
    with loaded_runs(paths, study=StudyRequest() if derived else None) as runs:
        chosen = {run: {name: run.metrics[name] for name in _names(run, globs, derived)} for run in runs}
        if globs and not any(chosen.values()):
            raise UsageError(f"no metric matches {', '.join(globs)}")
        if as_json:
            print_json({**describe(run), "metrics": _as_json(metrics)} for run, metrics in chosen.items())
        else:
            _print_csv(chosen)
    return 0


def _names(run: Run, globs: Sequence[str], derived: Sequence[str]) -> list[str]:
    """A derived series is given only to a glob that asks for it by its prefix."""
    asked_for = matching_metrics(run, derived)
    return [
        name
        for name in matching_metrics(run, globs)
        if not derived or name in asked_for or not name.startswith(DERIVED_PREFIX)
    ]


def _as_json(metrics: Mapping[str, Series]) -> dict[str, object]:
    return {
        encodable(name): {
            "steps": series.steps,
            "values": _spelled(series.values),
        }
        for name, series in metrics.items()
    }


def _spelled(values: Floats) -> Floats | list[float | str]:
    if np.isfinite(values).all():
        return values
    words = {math.inf: "Infinity", -math.inf: "-Infinity"}
    return ["NaN" if math.isnan(value) else words.get(value, value) for value in values.tolist()]


def _print_csv(chosen: Mapping[Run, Mapping[str, Series]]) -> None:
    """A row for each step of each run, and a column for each metric."""
    names = list(dict.fromkeys(name for metrics in chosen.values() for name in metrics))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["run", "step", *map(_as_text, names)])
    for run, metrics in chosen.items():
        for problem in (*run.problems, *(["steps are inferred"] if run.steps_inferred else [])):
            warn(f"{run.name}: {problem}")
        steps = np.unique(np.concatenate([series.steps for series in metrics.values()])) if metrics else ()
        for start in range(0, len(steps), _ROWS_A_BLOCK):
            block = np.array(steps[start : start + _ROWS_A_BLOCK])
            cells = np.full((len(block), 2 + len(names)), "", object)
            cells[:, 0], cells[:, 1] = _as_text(run.name), block
            for column, name in enumerate(names, 2):
                if name in metrics:
                    series = metrics[name].between(block[0], block[-1])
                    cells[block.searchsorted(series.steps), column] = _spelled(series.values)
            writer.writerows(cells.tolist())


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe makes it text."""
    text = printable(name)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
