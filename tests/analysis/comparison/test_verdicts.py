import math

import pytest

from grpotop.analysis.comparison.contests import compare
from grpotop.analysis.comparison.groups import GroupVerdict
from tests.analysis.comparison.support import seed


@pytest.mark.parametrize(
    ("theirs", "verdict"),
    [
        ([0.467] * 2, "tied seeds: cannot be told"),
        ([0.467, 0.471], "behind, but unproven"),
        ([0.467] * 5, "worse"),
    ],
)
def test_seeds_that_tie_are_no_certainty(theirs, verdict):
    runs = [seed(f"a_seed{n}", 0.5) for n in range(len(theirs))]
    runs += [seed(f"b_seed{n}", reward) for n, reward in enumerate(theirs)]
    assert compare(runs).groups[1].verdict.value == verdict


def test_a_tie_has_no_winner():
    assert [group.verdict.value for group in compare([seed("a"), seed("b"), seed("c", 0)]).groups][:2] == [
        "tied"
    ] * 2


@pytest.mark.parametrize(
    ("first", "second", "verdicts"),
    [
        ([2, 2.1], [1, 1.1], [GroupVerdict.BEST, GroupVerdict.WORSE]),
        ([2, 4], [1, 3], [GroupVerdict.BEST, GroupVerdict.WITHIN_NOISE]),
        ([2, 2.1], [1], [GroupVerdict.BEST, GroupVerdict.ONE_SEED]),
        ([2], [1, 1.1], [GroupVerdict.LEADS_WITH_ONE_SEED, GroupVerdict.FIRST_HAS_ONE_SEED]),
        ([2, 2.1], [math.nan], [GroupVerdict.ALONE, GroupVerdict.NO_VALUE]),
    ],
)
def test_a_gap_is_judged_only_with_two_seeds_on_each_side(first, second, verdicts):
    runs = [seed(f"a_seed{n}", reward) for n, reward in enumerate(first)]
    runs += [seed(f"b_seed{n}", reward) for n, reward in enumerate(second)]
    assert [group.verdict for group in compare(runs).groups] == verdicts
