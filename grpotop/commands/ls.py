"""`grpotop ls`, which lists runs."""

import re
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from grpotop.analysis.summary import (
    age_text,
    evidence_text,
    slurm_text,
    step_text,
    value_or_missing,
    worst_trouble_text,
)
from grpotop.analysis.trend import recent_mean
from grpotop.collecting import grouped_by
from grpotop.commands.arguments import add_json_flag, add_paths
from grpotop.commands.json_output.runs import print_json, run_json, unread_json
from grpotop.commands.loading import loaded_monitor, print_unread
from grpotop.formatting import count, printable
from grpotop.model.ending import Cause, Ending
from grpotop.model.finding import Kind
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.tables import TableColumn, format_table

_MOST_NAMES = 8
_DIGITS = re.compile(r"\d+")


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_json_flag(parser)


def run(options: Namespace) -> int:
    with loaded_monitor(options.paths, with_health=not options.json, warns_of_unread_files=False) as monitor:
        snapshot = monitor.confirm_diagnoses(monitor.snapshot.runs)
        runs = snapshot.runs
        if options.json:
            print_json(map(run_json, runs), unread=unread_json(snapshot))
        else:
            print(format_table(_columns(runs, time.time()), runs))
            _print_endings(runs)
            print_unread(snapshot)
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
    if any(map(_worst_alarm_text, runs)):
        columns.append(TableColumn("WORST FINDING", _worst_alarm_text))
    if any(map(_note_text, runs)):
        columns.append(TableColumn("NOTE", _note_text))
    columns.append(TableColumn("PROBLEMS", lambda run: "; ".join(run.problems)))
    return columns


def _recent_reward_text(run: Run) -> str:
    return value_or_missing(recent_mean(run.series(Role.REWARD)))


def _formats_text(run: Run) -> str:
    distinct_formats = dict.fromkeys(source.format for source in run.sources)
    return ", ".join(distinct_formats)


def _note_text(run: Run) -> str:
    return f"(hidden) {run.note}".rstrip() if run.is_hidden else run.note


def _cause_text(run: Run) -> str:
    return run.ending.summary if run.ending else ""


def _worst_alarm_text(run: Run) -> str:
    """Name a run's worst diagnosis or finding. Its death is left out, since that has a column of its own."""
    return worst_trouble_text([run], ignoring=Kind.DIED)


def _print_endings(runs: Sequence[Run]) -> None:
    """Print the evidence for each ending. Runs that ended in the same way share one paragraph."""
    endings = [(run.name, run.ending) for run in runs if run.ending]
    for alike in grouped_by(lambda pair: _kind_of_ending(pair[1]), endings):
        (first_name, ending), *others = alike
        print()
        print(printable(f"{first_name}: {evidence_text(ending)}"))
        print(printable(f"  {ending.advice}"))
        if others:
            names = [name for name, _ in others[:_MOST_NAMES]]
            if len(others) > _MOST_NAMES:
                names.append("…")
            print(printable(f"  The same ended {count(len(others), 'other run')}: {', '.join(names)}"))


def _kind_of_ending(ending: Ending) -> tuple[str, str]:
    """Return what endings with one cause have in common. Exceptions must also have the same message."""
    if ending.cause is Cause.EXCEPTION:
        return ending.summary, _DIGITS.sub("", ending.evidence)
    return ending.summary, ""
