"""Gives each group of seeds its verdict against the first one."""

from collections.abc import Sequence

from msgspec.structs import replace

from grpotop.analysis.comparison.groups import GroupVerdict, SeedGroup
from grpotop.analysis.significance import all_equal, differ_from_first


def with_verdicts(ranked: Sequence[SeedGroup], *, first_is_better: bool) -> list[SeedGroup]:
    """Give each group its verdict against the first. `ranked` is sorted by mean, with unmeasured last.

    If `first_is_better` is false, as for entropy, the verdicts say "highest" and "lower" in place of "best"
    and "worse".
    """
    measured = [group for group in ranked if group.values]
    unmeasured = [group for group in ranked if not group.values]
    if not measured:
        return unmeasured
    first, *rivals = measured
    beaten = _beaten_beyond_noise(first, rivals)
    verdict_if_beaten = GroupVerdict.WORSE if first_is_better else GroupVerdict.LOWER

    judged = [_judge_first(first, rivals, first_is_better=first_is_better)]
    for rival in rivals:
        if rival in beaten:
            judged.append(replace(rival, verdict=verdict_if_beaten, is_within_noise=False))
        else:
            judged.append(_judge_unbeaten(rival, first, first_is_better=first_is_better))
    return _with_ties_marked(judged) + unmeasured


def _beaten_beyond_noise(first: SeedGroup, rivals: Sequence[SeedGroup]) -> set[SeedGroup]:
    """Find the rivals whose gap to the first group is significant. That takes two seeds on each side."""
    testable = [rival for rival in rivals if len(rival.values) > 1]
    if len(first.values) == 1 or not testable:
        return set()
    differences = differ_from_first([_values_of(group) for group in (first, *testable)])
    return {rival for rival, differs in zip(testable, differences, strict=True) if differs}


def _judge_first(first: SeedGroup, rivals: Sequence[SeedGroup], *, first_is_better: bool) -> SeedGroup:
    """Give the leading group its verdict. With only one seed, it is not called the best."""
    has_several_seeds = len(first.values) > 1
    if not rivals:
        verdict = GroupVerdict.ALONE
    elif not has_several_seeds:
        verdict = GroupVerdict.LEADS_WITH_ONE_SEED
    elif first_is_better:
        verdict = GroupVerdict.BEST
    else:
        verdict = GroupVerdict.HIGHEST
    is_within_noise = True if has_several_seeds else None
    return replace(first, verdict=verdict, is_first=True, is_within_noise=is_within_noise)


def _judge_unbeaten(rival: SeedGroup, first: SeedGroup, *, first_is_better: bool) -> SeedGroup:
    """Give its verdict to a rival whose gap to the first group is not significant, or cannot be tested."""
    values = _values_of(rival)
    first_values = _values_of(first)
    if len(values) == 1:
        return replace(rival, verdict=GroupVerdict.ONE_SEED)
    if len(first_values) == 1:
        return replace(rival, verdict=GroupVerdict.FIRST_HAS_ONE_SEED)
    if all_equal(values) and all_equal(first_values):
        return replace(rival, verdict=GroupVerdict.TIED_SEEDS)
    every_seed_is_behind = max(values) < min(first_values) or min(values) > max(first_values)
    if every_seed_is_behind:
        verdict = GroupVerdict.BEHIND_WITHIN_NOISE if first_is_better else GroupVerdict.LOWER_WITHIN_NOISE
        return replace(rival, verdict=verdict, is_within_noise=True)
    return replace(rival, verdict=GroupVerdict.WITHIN_NOISE, is_within_noise=True)


def _with_ties_marked(ranked: list[SeedGroup]) -> list[SeedGroup]:
    """Call the leading groups tied if several have the same mean."""
    leaders = [group for group in ranked if group.mean == ranked[0].mean]
    if len(leaders) == 1:
        return ranked
    return [replace(group, verdict=GroupVerdict.TIED) for group in leaders] + ranked[len(leaders) :]


def _values_of(group: SeedGroup) -> list[float]:
    return list(group.values.values())
