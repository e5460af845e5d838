"""`grpotop checkpoints`, which lists the checkpoints on disk and marks the one to keep."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from grpotop.analysis.checkpoint_ranking import Ranking, ranking
from grpotop.analysis.checkpoints import ScoredCheckpoint
from grpotop.commands.arguments import add_json_flag, add_paths
from grpotop.commands.json_output.checkpoints import ranking_json
from grpotop.commands.json_output.runs import print_json
from grpotop.commands.loading import loaded_runs
from grpotop.errors import UsageError, warn
from grpotop.formatting import count, number, printable
from grpotop.model.run import Run
from grpotop.model.sample import StudyRequest
from grpotop.tables import TableColumn, format_table


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_json_flag(parser)
    parser.add_argument("--best", action="store_true", help="print the best one's path, and nothing else")


def run(options: Namespace) -> int:
    with loaded_runs(options.paths, with_health=True, study=StudyRequest(is_bounded=True)) as runs:
        if options.best:
            _print_best_path(_ranking_for_best(runs))
        elif options.json:
            print_json(ranking_json(run, ranking(run)) for run in runs)
        else:
            for run in runs:
                _print_ranking(run, ranking(run))
    return 0


def _ranking_for_best(runs: Sequence[Run]) -> Ranking:
    """Return the ranking of the only run that has checkpoints, and raise `UsageError` if several have.

    If no run has checkpoints, return the first run's empty ranking, whose verdict explains why.
    """
    rankings = [ranking(run) for run in runs]
    with_checkpoints = [ranked for ranked in rankings if ranked.rows]
    if len(with_checkpoints) > 1:
        raise UsageError(f"--best takes one run, and {count(len(with_checkpoints), 'run')} have checkpoints")
    if with_checkpoints:
        return with_checkpoints[0]
    return rankings[0]


def _print_best_path(ranked: Ranking) -> None:
    """Print the best checkpoint's path. Warn if it was not chosen by validation, or if it has a caveat."""
    if not ranked.best:
        raise UsageError(ranked.verdict)
    if sys.stdout.isatty():
        print(printable(str(ranked.best.path)))
    else:
        # A script needs the path's exact bytes.
        sys.stdout.buffer.write(os.fsencode(ranked.best.path) + b"\n")
    if not ranked.by_validation or ranked.has_warning:
        warn(ranked.verdict)


def _print_ranking(run: Run, ranked: Ranking) -> None:
    print(printable(f"{run.name}: {ranked.verdict}"))
    if not ranked.rows:
        return
    columns: list[TableColumn[ScoredCheckpoint]] = [
        TableColumn("STEP", lambda row: str(row.checkpoint.step)),
        TableColumn("EVAL", lambda row: row.validation_text),
        TableColumn("REWARD", _reward_text),
        TableColumn("MARKS", lambda row: ranked.remark(row.checkpoint)),
        TableColumn("PATH", lambda row: str(row.checkpoint.path)),
    ]
    print(format_table(columns, ranked.rows))


def _reward_text(row: ScoredCheckpoint) -> str:
    return "" if row.reward is None else number(row.reward)
