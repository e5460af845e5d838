"""Series that are derived from a run's samples, and their place among those that it logs."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from grpotop.model.sample import DERIVED_PREFIX, SampleSummary
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.samples.digest import Digest
from grpotop.samples.text import SIGNALS

# All are our own choice.
_FEWEST_STRAYS, _STRAY_SHARE, _STRAY_FACTOR = 2, 0.05, 3
_NAMES = {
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


def pass_mark(digests: Mapping[int, Digest]) -> float:
    """Find the score from which a sample counts as right: half the best, and at least 0.5.

    A score that few groups reach, and that is far above what the others do, is a stray and not the best.
    """
    highest = np.sort(np.concatenate([[], *(digest.groups.highest_scores for digest in digests.values())]))
    if not len(highest):
        return 0.5
    few = min(max(_FEWEST_STRAYS, int(_STRAY_SHARE * len(highest))), len(highest) // 3)
    common_best = max(1.0, float(highest[-1 - few]))
    return float(highest[highest <= _STRAY_FACTOR * common_best].max(initial=1.0)) / 2


def with_curves(summary: SampleSummary, digests: Mapping[int, Digest]) -> SampleSummary:
    """`digests` are by ascending step."""
    mark = pass_mark(digests)
    rows = {step: _values(digest, mark) for step, digest in digests.items()}
    roles = {role: DERIVED_PREFIX + name for role, name in _NAMES.items()}
    curves = {
        metric: _series({step: row.get(role) for step, row in rows.items()}) for role, metric in roles.items()
    }
    parts = (name for one in digests.values() for name in one.components if name not in one.copies_of_total)
    components = {
        name: DERIVED_PREFIX + (f"rewards/{name}" if name in _NAMES.values() else name)
        for name in dict.fromkeys(parts)
    }
    for name, metric in components.items():
        curves[metric] = _series({step: digest.components.get(name) for step, digest in digests.items()})
    return replace(
        summary,
        curves={name: series for name, series in curves.items() if len(series)},
        roles={role: metric for role, metric in roles.items() if len(curves[metric])},
        components={name: metric for name, metric in components.items() if len(curves[metric])},
    )


def _values(digest: Digest, mark: float) -> dict[Role, float]:
    values = {Role.REWARD: digest.reward, **{role: digest.signals.get(role, math.nan) for role in SIGNALS}}
    groups, several = digest.groups, digest.groups.sizes > 1
    if digest.is_whole and several.any():  # Part of a group says little of the whole of it.
        wrong, right = groups.highest_scores[several] < mark, groups.lowest_scores[several] >= mark
        values[Role.ALL_WRONG], values[Role.ALL_RIGHT] = float(wrong.mean()), float(right.mean())
        values[Role.MIXED] = float((~wrong & ~right).mean())
        values[Role.ZERO_STD] = float((groups.reward_ranges[several] == 0).mean())
        values[Role.DUPLICATES] = digest.duplicates
    return values


def _series(values: Mapping[int, float | None]) -> Series:
    known = {step: value for step, value in values.items() if value is not None and not math.isnan(value)}
    return Series.of(known)
