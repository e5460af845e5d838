"""`grpotop ls`, which lists runs."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from grpotop.analysis.summary import age_text, evidence_text, slurm_text, step_text, value_or_missing
from grpotop.analysis.trend import recent_mean
from grpotop.commands.arguments import add_json_flag, add_paths
from grpotop.commands.json_output import print_json, run_json
from grpotop.commands.loading import loaded_runs
from grpotop.formatting import printable
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.tables import TableColumn, format_table


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_json_flag(parser)


def run(options: Namespace) -> int:
    with loaded_runs(options.paths) as runs:
        if options.json:
            print_json(map(run_json, runs))
        else:
            print(format_table(_columns(runs, time.time()), runs))
            _print_endings(runs)
    return 0


def _columns(runs: Sequence[Run], now: float) -> list[TableColumn[Run]]:
    columns: list[TableColumn[Run]] = [
        TableColumn("NAME", lambda run: run.name),
        TableColumn("STATE", lambda run: run.progress.state.value),
        TableColumn("STEP", step_text),
        TableColumn("RECENT REWARD", _recent_reward_text),
        TableColumn("AGE", lambda run: age_text(run, now)),
        TableColumn("SOURCES", _formats_text),
    ]
    if any(run.slurm for run in runs):
        columns.append(TableColumn("SLURM", lambda run: slurm_text(run, now)))
    if any(run.ending for run in runs):
        columns.append(TableColumn("CAUSE", _cause_text))
    columns.append(TableColumn("PROBLEMS", lambda run: "; ".join(run.problems)))
    return columns


def _recent_reward_text(run: Run) -> str:
    return value_or_missing(recent_mean(run.series(Role.REWARD)))


def _formats_text(run: Run) -> str:
    distinct_formats = dict.fromkeys(source.format for source in run.sources)
    return ", ".join(distinct_formats)


def _cause_text(run: Run) -> str:
    return run.ending.summary if run.ending else ""


def _print_endings(runs: Sequence[Run]) -> None:
    for run in runs:
        if run.ending:
            print()
            print(printable(f"{run.name}: {evidence_text(run.ending)}"))
            print(f"  {run.ending.advice}")
