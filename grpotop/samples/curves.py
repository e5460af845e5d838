"""Derives curves from the digests of a run's samples, and gives them their names and roles."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from grpotop.model.sample import DERIVED_PREFIX, SampleSummary
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.samples.digest import Digest

# All are our own choice.
_USUAL_BEST_SCORE = 1.0  # A run that has never scored as much is taken never to have solved a task.
_STRAY_SHARE = 0.05  # Up to this share of the groups may have a stray score.
_FEWEST_POSSIBLE_STRAYS = 2
_STRAY_FACTOR = 3  # A stray is over this many times what the other groups reach.

_CURVE_NAMES = {
    Role.REWARD: "reward",
    Role.ALL_WRONG: "all_wrong",
    Role.ALL_RIGHT: "all_right",
    Role.MIXED: "mixed",
    Role.ZERO_STD: "flat_groups",
    Role.REPETITION: "repeated_text",
    Role.TOKEN_SOUP: "token_soup",
    Role.OTHER_SCRIPT: "other_script",
    Role.DUPLICATES: "duplicates",
}


def best_score(digests: Mapping[int, Digest]) -> float:
    """Find the score of a perfect answer. A sample counts as right if it scores half of that.

    A score that few groups reach, and that is far above what the others do, is a stray and not the best.
    """
    bests_by_step = [digest.groups.highest_scores for digest in digests.values()]
    if not any(map(len, bests_by_step)):
        return _USUAL_BEST_SCORE
    group_bests = np.sort(np.concatenate(bests_by_step))
    possible_strays = max(_FEWEST_POSSIBLE_STRAYS, int(_STRAY_SHARE * len(group_bests)))
    possible_strays = min(possible_strays, len(group_bests) // 3)  # Even of a few groups, most are no strays.
    common_best = max(_USUAL_BEST_SCORE, float(group_bests[-1 - possible_strays]))
    without_strays = group_bests[group_bests <= _STRAY_FACTOR * common_best]
    return float(without_strays.max(initial=_USUAL_BEST_SCORE))


def with_curves(summary: SampleSummary, digests: Mapping[int, Digest]) -> SampleSummary:
    """Add to a summary a curve for each role and each reward component. `digests` are by ascending step."""
    pass_mark = best_score(digests) / 2
    values_by_step = {step: _values_by_role(digest, pass_mark) for step, digest in digests.items()}
    curves = {}
    roles = {}
    for role, name in _CURVE_NAMES.items():
        series = _known_values({step: values.get(role, math.nan) for step, values in values_by_step.items()})
        if len(series):
            roles[role] = DERIVED_PREFIX + name
            curves[roles[role]] = series

    components = {}
    for name in _component_names(digests):
        series = _known_values(
            {step: digest.components.get(name, math.nan) for step, digest in digests.items()}
        )
        if len(series):
            components[name] = _metric_of_component(name)
            curves[components[name]] = series
    return replace(summary, curves=curves, roles=roles, components=components)


def _values_by_role(digest: Digest, pass_mark: float) -> dict[Role, float]:
    """Work out one step's point on each curve."""
    values = {Role.REWARD: digest.reward, **digest.signals}
    groups = digest.groups
    has_rivals = groups.sizes > 1
    if not digest.is_whole or not has_rivals.any():
        return values  # Part of a group says little of the whole of it.

    is_all_wrong = groups.highest_scores[has_rivals] < pass_mark
    is_all_right = groups.lowest_scores[has_rivals] >= pass_mark
    is_flat = groups.reward_ranges[has_rivals] == 0
    values[Role.ALL_WRONG] = float(is_all_wrong.mean())
    values[Role.ALL_RIGHT] = float(is_all_right.mean())
    values[Role.MIXED] = float((~is_all_wrong & ~is_all_right).mean())
    values[Role.ZERO_STD] = float(is_flat.mean())
    values[Role.DUPLICATES] = digest.duplicates
    return values


def _component_names(digests: Mapping[int, Digest]) -> list[str]:
    """List the columns of rewards that differ from the total at any step."""
    names = []
    for digest in digests.values():
        names += [name for name in digest.components if name not in digest.copies_of_total]
    return list(dict.fromkeys(names))


def _metric_of_component(name: str) -> str:
    if name in _CURVE_NAMES.values():  # That name is taken.
        return f"{DERIVED_PREFIX}rewards/{name}"
    return DERIVED_PREFIX + name


def _known_values(values: Mapping[int, float]) -> Series:
    """Make a series of the values that are not NaN."""
    return Series.of({step: value for step, value in values.items() if not math.isnan(value)})
