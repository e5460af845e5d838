"""`grpotop compare`, which says which configuration won."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from grpotop.analysis.comparison.contests import Comparison, Contest, compare, left_out_text
from grpotop.analysis.comparison.differences import differences
from grpotop.analysis.comparison.divergence import Divergence
from grpotop.analysis.comparison.groups import SeedGroup
from grpotop.analysis.comparison.measures import default_measure, series_of
from grpotop.analysis.comparison.settings import setting_text
from grpotop.analysis.significance import METHOD
from grpotop.analysis.summary import worst_trouble_text
from grpotop.commands.arguments import add_json_flag, add_paths
from grpotop.commands.json_output.comparison import differences_json, groups_json
from grpotop.commands.json_output.runs import print_json, run_json
from grpotop.commands.loading import loaded_monitor
from grpotop.errors import UsageError
from grpotop.formatting import count, number, printable, step_range
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX, StudyRequest
from grpotop.tables import TableColumn, format_table
from grpotop.trainers.settings import short_name

# These limits keep a row of the table within a wide terminal.
_MOST_SETTING_COLUMNS = 4
_LONGEST_SETTING_TEXT = 24


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_json_flag(parser)
    parser.add_argument("--metric", metavar="NAME", help="a metric, a role, or eval (default: reward)")


def run(options: Namespace) -> int:
    with loaded_monitor(options.paths, with_health=True) as monitor:
        if options.metric and options.metric.startswith(DERIVED_PREFIX):
            runs = monitor.load_samples(monitor.snapshot.runs_by_key, StudyRequest()).runs
        else:
            runs = monitor.confirm_diagnoses(monitor.snapshot.runs).runs
        measure = options.metric or default_measure(runs)
        if not any(len(series_of(run, measure)) for run in runs):
            raise UsageError(
                f"no {measure} was recognised in any run; --metric takes a metric, a role, or eval"
            )
        comparison = compare(runs, measure)
        pair = _in_order_given(runs, options.paths) if len(runs) == 2 else None
        if options.json:
            about_pair = {"differences": differences_json(*pair)} if pair else {}
            print_json(map(run_json, pair or runs), groups=groups_json(comparison), **about_pair)
        else:
            _print_comparison(comparison)
            if pair:
                _print_differences(*pair)
    return 0


def _in_order_given(runs: Sequence[Run], paths: Sequence[str]) -> tuple[Run, Run]:
    """Put two runs in the order of the paths that named them."""
    first, second = runs
    if len(paths) == 2:
        path = Path(os.path.realpath(paths[0]))
        if _is_at(second, path) and not _is_at(first, path):
            return second, first
    return first, second


def _is_at(run: Run, path: Path) -> bool:
    return any(source.path.is_relative_to(path) for source in run.sources)


def _print_differences(first: Run, second: Run) -> None:
    """Print the settings that differ between two runs, and the steps at which their metrics diverge."""
    found = differences(first, second)
    if found.settings:
        setting_columns: list[TableColumn[str]] = [
            TableColumn("SETTING", lambda name: name),
            TableColumn(first.name, lambda name: setting_text(first.settings.get(name))),
            TableColumn(second.name, lambda name: setting_text(second.settings.get(name))),
        ]
        print(format_table(setting_columns, found.settings))
    if found.settings_remark:
        print(printable(found.settings_remark))
    print(f"\n{found.diverged_heading}{':' if found.diverged else '.'}")
    if found.diverged:
        divergence_columns: list[TableColumn[Divergence]] = [
            TableColumn("FROM STEP", lambda divergence: str(divergence.step)),
            TableColumn("METRIC", lambda divergence: divergence.metric),
            TableColumn(first.name, lambda divergence: number(divergence.values[0])),
            TableColumn(second.name, lambda divergence: number(divergence.values[1])),
            TableColumn("MEAN OF", lambda divergence: step_range(*divergence.measured_steps)),
        ]
        print(format_table(divergence_columns, found.diverged))


def _print_comparison(comparison: Comparison) -> None:
    for contest in comparison.contests:
        _print_contest(contest, comparison)
        print()
    if any(group.spread is not None for group in comparison.groups):
        print(METHOD)


def _print_contest(contest: Contest, comparison: Comparison) -> None:
    """Print the table of one set of comparable configurations, with its title and footnotes."""
    title = f"By {contest.measure} {contest.steps.text}"
    if len(comparison.contests) > 1:
        title += ", among runs that measure the same thing"
    print(printable(f"{title}:"))

    settings = [name for name in comparison.settings if _differs_among(contest.groups, name)]
    hidden_settings = settings[_MOST_SETTING_COLUMNS:]
    with_names = comparison.needs_names or bool(hidden_settings)
    print(format_table(_columns(settings[:_MOST_SETTING_COLUMNS], with_names=with_names), contest.groups))

    # Name the metric behind the measure, unless the title has already done so.
    if contest.source_text not in ("", contest.measure):
        print(printable(f"The measure is {contest.source_text}."))
    if hidden_settings:
        print(f"They differ in {count(len(hidden_settings), 'more setting')}, which --json gives.")
    left_out = left_out_text(contest.groups, contest)
    if left_out:
        print(printable(f"Left out: {left_out}"))


def _differs_among(groups: Sequence[SeedGroup], setting: str) -> bool:
    values = {group.settings.get(setting) for group in groups}
    return len(values) > 1


def _columns(settings: Sequence[str], *, with_names: bool) -> list[TableColumn[SeedGroup]]:
    columns: list[TableColumn[SeedGroup]] = []
    if with_names:
        columns.append(TableColumn("GROUP", lambda group: group.name))
    return [
        *columns,
        *map(_setting_column, settings),
        TableColumn("SEEDS", lambda group: group.seeds_text),
        TableColumn("MEAN", lambda group: group.mean_text),
        TableColumn("EVAL", lambda group: group.evaluation_text),
        TableColumn("VERDICT", lambda group: group.verdict.value),
        TableColumn("WORST FINDING", lambda group: worst_trouble_text(group.runs)),
    ]


def _setting_column(setting: str) -> TableColumn[SeedGroup]:
    return TableColumn(
        short_name(setting), lambda group: _truncate_start(setting_text(group.settings.get(setting)))
    )


def _truncate_start(text: str) -> str:
    """Cut the start off a long value, since paths and model names usually differ at their ends."""
    if len(text) <= _LONGEST_SETTING_TEXT:
        return text
    kept = _LONGEST_SETTING_TEXT - 1
    return "…" + text[-kept:]
