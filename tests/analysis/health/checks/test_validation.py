import re

import numpy as np

from grpotop.model.finding import Kind
from tests.analysis.health.synthetic import (
    FLAT,
    T,
    case,
    cases,
    report,
    stretches,
)


@cases(
    case("two points are too few", {"reward": FLAT, "eval_a_reward": [0.8, 0.1]}, "skipped: too early"),
    case("three points that halve", {"reward": FLAT, "eval_a_reward": [0.8, 0.8, 0.3]}, "warning"),
    case("three points that lose a third", {"reward": FLAT, "eval_a_reward": [0.8, 0.8, 0.5]}, "passed"),
    case("a tiny share halves", {"reward": FLAT, "eval_a_reward": [0.1, 0.1, 0.03]}, "passed"),
    case("a tiny percentage halves", {"reward": FLAT, "eval_a_reward": [10, 10, 3]}, "passed"),
    case(
        "a clear fall is small", {"reward": FLAT, "eval_a_reward": stretches((0.8, 20), (0.75, 20))}, "passed"
    ),
    case(
        "the last point is back",
        {"reward": FLAT, "eval_a_reward": stretches((0.8, 20), (0.3, 19), (0.8, 1))},
        "passed",
    ),
    case(
        "noisy points halve twice running",
        {"reward": FLAT, "eval_a_reward": [0.5, 0.9, 0.6, 0.9, 0.7, 0.3, 0.2]},
        "warning",
    ),
    case(
        "noisy points halve once",
        {"reward": FLAT, "eval_a_reward": [0.5, 0.9, 0.5, 0.9, 0.5, 0.9, 0.3]},
        "passed",
    ),
    case(
        "a fall from 0 has no share",
        {"reward": FLAT, "eval_a_reward": stretches((0, 20), (-1, 20))},
        "passed",
    ),
    case(
        "many sets fell as reward rose",
        {"reward": T, **{f"eval_{name}_reward": np.minimum(0.5 + T, 2 - 2 * T) for name in "abcde"}},
        "while training reward rose; so did .* and more",
    ),
)
def test_eval_decline(metrics, options, expected):
    assert re.search(expected, report(Kind.EVAL_DECLINE, metrics, **options))
