"""`grpotop checkpoints`"""

import os
import sys
from collections.abc import Mapping, Sequence

from grpotop.analysis.checkpoints import Ranking, ranking
from grpotop.commands.loading import loaded_runs
from grpotop.commands.output import describe, encodable, print_json, print_table
from grpotop.errors import UsageError, warn
from grpotop.formatting import count, number, printable
from grpotop.model.run import Run
from grpotop.model.sample import StudyRequest


def checkpoints(paths: Sequence[str], *, best_only: bool, as_json: bool) -> int:
    with loaded_runs(paths, with_health=True, study=StudyRequest(is_bounded=True)) as runs:
        rankings = {run: ranking(run) for run in runs}
        if best_only:
            _print_best(rankings)
        elif as_json:
            print_json({**describe(run), **_as_json(found)} for run, found in rankings.items())
        else:
            for run, found in rankings.items():
                _print_ranking(run, found)
    return 0


def _print_best(rankings: Mapping[Run, Ranking]) -> None:
    saved = [found for found in rankings.values() if found.rows] or list(rankings.values())[:1]
    if len(saved) > 1:
        raise UsageError(f"--best takes one run, and {count(len(saved), 'run')} have checkpoints")
    [found] = saved
    if not found.best:
        raise UsageError(found.verdict)
    if sys.stdout.isatty():
        print(printable(str(found.best.path)))
    else:
        sys.stdout.buffer.write(os.fsencode(found.best.path) + b"\n")
    if not found.by_validation or found.has_warning:
        warn(found.verdict)


def _as_json(found: Ranking) -> dict[str, object]:
    rows = [
        {
            "step": row.checkpoint.step,
            "path": encodable(row.checkpoint.path),
            "eval": row.evaluation,
            "eval_estimate": row.estimate,
            "reward": row.reward,
            "marks": found.marks(row.checkpoint),
            "stale": row.checkpoint.is_stale,
            "weights": row.checkpoint.has_weights,
        }
        for row in found.rows
    ]
    best_by = "eval" if found.by_validation else "reward"
    return {
        "checkpoints": rows,
        "best_by": best_by if found.best else None,
        "within_noise": found.is_within_noise,
    }


def _print_ranking(run: Run, found: Ranking) -> None:
    print(printable(f"{run.name}: {found.verdict}"))
    rows = [
        (
            str(row.checkpoint.step),
            row.validation_text,
            "" if row.reward is None else number(row.reward),
            found.remark(row.checkpoint),
            printable(str(row.checkpoint.path)),
        )
        for row in found.rows
    ]
    if rows:
        print_table([("STEP", "EVAL", "REWARD", "MARKS", "PATH"), *rows])
