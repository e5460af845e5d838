import pytest

from grpotop.analysis.comparison.contests import compare
from grpotop.model.run import State
from tests.analysis.comparison.support import seed


@pytest.mark.parametrize(
    ("odd", "last_step"),
    [
        ({"steps": 50, "state": State.QUIET}, 60),
        ({"steps": 5, "limit": 5}, 60),
        ({"steps": 40, "limit": 40}, 40),
        ({"steps": 57, "state": State.LIVE}, 57),
    ],
)
def test_one_short_run_does_not_shrink_the_steps(odd, last_step):
    [contest] = compare([seed("a_seed1"), seed("a_seed2"), seed("a_seed3", **odd)]).contests
    assert (contest.steps.last, len(contest.groups[0].values)) == (last_step, 2 if last_step == 60 else 3)
