"""`grpotop compare`"""

from collections.abc import Sequence

from grpotop.analysis.comparison import (
    Comparison,
    Contest,
    SeedGroup,
    default_measure,
    left_out_text,
    series_of,
)
from grpotop.analysis.comparison import compare as compared
from grpotop.analysis.seeds import setting_text
from grpotop.analysis.significance import METHOD
from grpotop.commands.loading import loaded_runs
from grpotop.commands.output import describe, encodable, print_json, print_table
from grpotop.errors import UsageError
from grpotop.formatting import count, printable
from grpotop.model.sample import DERIVED_PREFIX, StudyRequest
from grpotop.model.terms import Setting
from grpotop.trainers.settings import short_name

_MOST_SETTINGS, _LONGEST_SETTING = 4, 24


def compare(paths: Sequence[str], metric: str | None, *, as_json: bool) -> int:
    study = StudyRequest() if metric and metric.startswith(DERIVED_PREFIX) else None
    with loaded_runs(paths, with_health=True, study=study) as runs:
        measure = metric or default_measure(runs)
        if not any(len(series_of(run, measure)) for run in runs):
            raise UsageError(f"no run logs {measure}; --metric takes a metric, a role, or eval")
        found = compared(runs, measure)
        if as_json:
            groups = [
                _as_json(group, contest, found) for contest in found.contests for group in contest.groups
            ]
            print_json(map(describe, runs), groups=groups)
        else:
            for contest in found.contests:
                _print_contest(contest, found)
            if any(group.spread is not None for group in found.groups):
                print(METHOD)
    return 0


def _as_json(group: SeedGroup, contest: Contest, comparison: Comparison) -> dict[str, object]:
    finding = group.worst_finding
    return {
        "name": encodable(group.name),
        "settings": {name: group.settings.get(name) for name in comparison.settings},
        "runs": [encodable(run.name) for run in group.runs],
        "left_out": [encodable(run.name) for run in group.runs if run not in group.values],
        "first_step": contest.first_step,
        "step": contest.last_step,
        "mean": group.mean,
        "spread": group.spread,
        "eval": group.evaluation,
        "best": group.is_best,
        "within_noise": group.is_within_noise,
        "finding": finding.kind.value if finding else None,
    }


def _print_contest(contest: Contest, comparison: Comparison) -> None:
    groups = contest.groups
    settings = [name for name in comparison.settings if len({one.settings.get(name) for one in groups}) > 1]
    shown, hidden = settings[:_MOST_SETTINGS], settings[_MOST_SETTINGS:]
    columns = [
        *([["GROUP", *(group.name for group in groups)]] if comparison.needs_names or hidden else []),
        *([short_name(name), *(_brief(one.settings.get(name)) for one in groups)] for name in shown),
        ["SEEDS", *(group.seeds_text for group in groups)],
        ["MEAN", *(group.mean_text for group in groups)],
        ["EVAL", *(group.evaluation_text for group in groups)],
        ["VERDICT", *(group.verdict for group in groups)],
        ["WORST FINDING", *map(_finding_text, groups)],
    ]
    others = ", among runs that measure the same thing" if len(comparison.contests) > 1 else ""
    print(printable(f"By {contest.measure} {contest.steps_text}{others}:"))
    print_table([list(map(printable, row)) for row in zip(*columns, strict=True)])
    if contest.source_text not in ("", contest.measure):
        print(printable(f"The measure is {contest.source_text}."))
    if hidden:
        print(f"They differ in {count(len(hidden), 'more setting')}, which --json gives.")
    if text := left_out_text(groups, contest):
        print(printable(f"Left out: {text}"))
    print()


def _brief(value: Setting | None) -> str:
    text = setting_text(value)
    return text if len(text) <= _LONGEST_SETTING else "…" + text[1 - _LONGEST_SETTING :]


def _finding_text(group: SeedGroup) -> str:
    if finding := group.worst_finding:
        return f"{finding.severity.label}: {finding.kind.value}"
    return "" if group.is_assessed else "not assessed"
