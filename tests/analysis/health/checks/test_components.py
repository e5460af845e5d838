import re

import numpy as np

from grpotop.model.finding import Kind
from tests.analysis.health.synthetic import (
    BLIP,
    FLAT,
    ONE,
    ROWS,
    ZERO,
    case,
    cases,
    findings_of,
    report,
    stretches,
)


def test_a_component_that_is_stuck_at_a_penalty_is_dead_and_not_at_its_best():
    stuck = {"rewards/style/mean": np.full(ROWS, -0.5)}
    assert [finding.message for finding in findings_of(stuck, Kind.DEAD_COMPONENT)] == [
        "style is always -0.5"
    ]
    assert findings_of(stuck, Kind.SATURATED_COMPONENT) == []


@cases(
    case(
        "a penalty may be 0, going by its name",
        {"reward": FLAT, "rewards/length_penalty/mean": ZERO},
        "passed",
    ),
    case(
        "a score of both signs is no penalty",
        {"reward": FLAT, "rewards/a/mean": stretches((-1, 20), (1, 20), (0, 360))},
        "fell to 0 at step 41",
    ),
    case("a negative score that varies is alive", {"reward": FLAT, "rewards/a/mean": FLAT - 2}, "passed"),
    case("a positive constant is not dead", {"reward": FLAT, "rewards/a/mean": ONE}, "passed"),
    case(
        "one lucky row does not make it alive",
        {"reward": FLAT, "rewards/a/mean": 1.0 * BLIP},
        "0 in all but 1 of 400 rows",
    ),
    case(
        "nor do a few more, once it was dead",
        {"reward": FLAT, "rewards/a/mean": stretches((0, 388), (1, 12))},
        "0 in all but 12 of",
    ),
    case(
        "a score that is always sparse has not died",
        {"reward": FLAT, "rewards/a/mean": np.resize(stretches((1, 5), (0, 45)), ROWS)},
        "passed",
    ),
    case(
        "it died and came back",
        {"reward": FLAT, "rewards/a/mean": stretches((1, 100), (0, 50), (1, 250))},
        "note, 101-152, recovered.* until step 152",
    ),
)
def test_dead_component(metrics, options, expected):
    assert re.search(expected, report(Kind.DEAD_COMPONENT, metrics, **options))


@cases(
    case(
        "it has left its best value",
        {"reward": FLAT, "rewards/a/mean": stretches((1, 100), (0.5, 300))},
        "passed",
    ),
    case(
        "a penalty is at its best at 0",
        {"reward": FLAT, "rewards/length_penalty/mean": ZERO},
        "at its best value, 0,",
    ),
)
def test_saturated_component(metrics, options, expected):
    assert re.search(expected, report(Kind.SATURATED_COMPONENT, metrics, **options))
