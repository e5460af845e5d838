"""Derives curves from the digests of a run's samples, and gives them their names and roles."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from grpotop.model.audit import Audit, Distribution, Question
from grpotop.model.sample import DERIVED_PREFIX, SampleSummary
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.samples.digest import Digest, ValueCounts

# The values of the thresholds below are our own choice.

# The best score is taken to be at least this, so a run that only scores far below it has solved nothing.
_USUAL_BEST_SCORE = 1.0
# Up to this share of the groups, or up to this number if that is more, may have an outlier as their best
# score.
_MAX_OUTLIER_SHARE = 0.05
_MIN_OUTLIERS_ALLOWED = 2
# A score is an outlier if it is more than this many times the best score of the remaining groups.
_OUTLIER_FACTOR = 3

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
# These counts only lead from the audit to its samples.
_WITHOUT_CURVES = (Question.LONGEST_WINS, Question.SHORTEST_WINS)


def best_score(digests: Mapping[int, Digest]) -> float:
    """Estimate the score of a perfect answer. A sample is right if it scores at least half of that.

    The estimate is the highest score that is not an outlier. If most groups reach at most 1 and one reaches
    100, the estimate is 1.
    """
    bests_by_step = [digest.groups.highest_scores for digest in digests.values()]
    if not any(map(len, bests_by_step)):
        return _USUAL_BEST_SCORE
    group_bests = np.sort(np.concatenate(bests_by_step))
    max_outliers = max(_MIN_OUTLIERS_ALLOWED, int(_MAX_OUTLIER_SHARE * len(group_bests)))
    # With only a few groups, at most a third of them may be outliers.
    max_outliers = min(max_outliers, len(group_bests) // 3)
    common_best = max(_USUAL_BEST_SCORE, float(group_bests[-1 - max_outliers]))
    without_outliers = group_bests[group_bests <= _OUTLIER_FACTOR * common_best]
    return float(without_outliers.max(initial=_USUAL_BEST_SCORE))


def with_curves(summary: SampleSummary, digests: Mapping[int, Digest]) -> SampleSummary:
    """Add the curves, the audit and the distributions to a summary. `digests` are in step order."""
    by_role = _curves_by_role(digests)
    by_component = _curves_by_component(digests)
    audit = Audit({step: digest.audit for step, digest in digests.items()})
    roles = {role: DERIVED_PREFIX + _CURVE_NAMES[role] for role in by_role}
    components = {name: _metric_of_component(name) for name in by_component}
    return replace(
        summary,
        curves={
            **{roles[role]: series for role, series in by_role.items()},
            **{components[name]: series for name, series in by_component.items()},
            **_curves_of_audit(audit),
        },
        roles=roles,
        components=components,
        audit=audit,
        rewards=_distribution({step: digest.rewards for step, digest in digests.items()}),
        lengths=_distribution({step: digest.lengths for step, digest in digests.items()}),
    )


def _curves_by_role(digests: Mapping[int, Digest]) -> dict[Role, Series]:
    pass_mark = best_score(digests) / 2
    values_by_step = {step: _values_by_role(digest, pass_mark) for step, digest in digests.items()}
    curves = {}
    for role in _CURVE_NAMES:
        series = Series.of_known({step: values.get(role) for step, values in values_by_step.items()})
        if len(series):
            curves[role] = series
    return curves


def _curves_by_component(digests: Mapping[int, Digest]) -> dict[str, Series]:
    curves = {}
    for name in _component_names(digests):
        series = Series.of_known({step: digest.components.get(name) for step, digest in digests.items()})
        if len(series):
            curves[name] = series
    return curves


def _curves_of_audit(audit: Audit) -> dict[str, Series]:
    """Make a curve for each question that has any case. One that is always 0 would only crowd the list."""
    charted = [question for question in Question if question not in _WITHOUT_CURVES]
    return {question.metric: audit.shares(question) for question in charted if audit.tally(question).count}


def _distribution(by_step: Mapping[int, ValueCounts]) -> Distribution:
    if not by_step:
        return Distribution()
    return Distribution(
        steps=np.repeat(list(by_step), [len(one.values) for one in by_step.values()]),
        values=np.concatenate([one.values for one in by_step.values()]),
        counts=np.concatenate([one.counts for one in by_step.values()]),
    )


def _values_by_role(digest: Digest, pass_mark: float) -> dict[Role, float]:
    """Compute one step's value for each curve. A score of at least `pass_mark` counts as right."""
    values = {Role.REWARD: digest.reward, **digest.signals}
    groups = digest.groups
    has_several_samples = groups.sizes > 1
    if not digest.is_whole or not has_several_samples.any():
        return values  # Group statistics need complete groups of more than one sample.

    is_all_wrong = groups.highest_scores[has_several_samples] < pass_mark
    is_all_right = groups.lowest_scores[has_several_samples] >= pass_mark
    is_flat = groups.reward_ranges[has_several_samples] == 0
    values[Role.ALL_WRONG] = float(is_all_wrong.mean())
    values[Role.ALL_RIGHT] = float(is_all_right.mean())
    values[Role.MIXED] = float((~is_all_wrong & ~is_all_right).mean())
    values[Role.ZERO_STD] = float(is_flat.mean())
    values[Role.DUPLICATES] = digest.duplicates
    return values


def _component_names(digests: Mapping[int, Digest]) -> list[str]:
    """List the reward columns, leaving out those that always equal the total reward."""
    names = []
    for digest in digests.values():
        names += [name for name in digest.components if name not in digest.copies_of_total]
    return list(dict.fromkeys(names))


def _metric_of_component(name: str) -> str:
    if name in _CURVE_NAMES.values():  # Avoid a clash with a built-in curve, such as `reward`.
        return f"{DERIVED_PREFIX}rewards/{name}"
    return DERIVED_PREFIX + name
