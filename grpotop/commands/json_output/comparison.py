"""The JSON that `compare` prints."""

from grpotop.analysis.comparison.contests import Comparison, Contest
from grpotop.analysis.comparison.differences import differences
from grpotop.analysis.comparison.groups import SeedGroup
from grpotop.commands.json_output.values import (
    JsonObject,
    setting_json,
    utf8,
)
from grpotop.model.run import Run


def groups_json(comparison: Comparison) -> list[JsonObject]:
    """Describe every group of seeds, for `compare`."""
    groups = []
    for contest in comparison.contests:
        groups += [_group_json(group, contest, comparison) for group in contest.groups]
    return groups


def _group_json(group: SeedGroup, contest: Contest, comparison: Comparison) -> JsonObject:
    alarm = group.worst_alarm
    return {
        "name": utf8(group.name),
        "settings": {utf8(name): setting_json(group.settings.get(name)) for name in comparison.settings},
        "runs": [utf8(run.name) for run in group.runs],
        "left_out": [utf8(run.name) for run in group.left_out],
        "first_step": contest.steps.first,
        "step": contest.steps.last,
        "mean": group.mean,
        "spread": group.spread,
        "eval": group.evaluation,
        "best": group.is_first,
        "within_noise": group.is_within_noise,
        "finding": alarm.name if alarm else None,
    }


def differences_json(first: Run, second: Run) -> JsonObject:
    """Describe what differs between two runs, for `compare`."""
    found = differences(first, second)
    settings = {
        utf8(name): [setting_json(run.settings.get(name)) for run in (first, second)]
        for name in found.settings
    }
    diverged = [{"metric": utf8(divergence.metric), "step": divergence.step} for divergence in found.diverged]
    return {"settings": settings, "parted": diverged}
