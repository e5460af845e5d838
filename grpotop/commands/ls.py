"""`grpotop ls`"""

import time
from collections.abc import Sequence

from grpotop.analysis.summary import age_text, evidence_text, slurm_text, step_text, value_or_missing
from grpotop.analysis.trend import recent_mean
from grpotop.commands.loading import loaded_runs
from grpotop.commands.output import describe, print_json, print_table
from grpotop.formatting import printable
from grpotop.model.run import Run
from grpotop.model.terms import Role

_IF_ANY = ("SLURM", "CAUSE")


def ls(paths: Sequence[str], *, as_json: bool) -> int:
    with loaded_runs(paths) as runs:
        if as_json:
            print_json(map(describe, runs))
        else:
            _print_table(runs)
    return 0


def _print_table(runs: Sequence[Run]) -> None:
    now = time.time()
    columns = {
        "NAME": [run.name for run in runs],
        "STATE": [run.progress.state.value for run in runs],
        "STEP": [step_text(run) for run in runs],
        "RECENT REWARD": [value_or_missing(recent_mean(run.series(Role.REWARD))) for run in runs],
        "AGE": [age_text(run, now) for run in runs],
        "SOURCES": [", ".join(dict.fromkeys(source.format for source in run.sources)) for run in runs],
        "SLURM": [slurm_text(run, now) for run in runs],
        "CAUSE": [run.ending.summary if run.ending else "" for run in runs],
        "PROBLEMS": ["; ".join(run.problems) for run in runs],
    }
    shown = [
        [title, *map(printable, cells)]
        for title, cells in columns.items()
        if title not in _IF_ANY or any(cells)
    ]
    print_table(list(zip(*shown, strict=True)))
    for run in runs:
        if run.ending:
            print(f"\n{printable(f'{run.name}: {evidence_text(run.ending)}')}\n  {run.ending.advice}")
