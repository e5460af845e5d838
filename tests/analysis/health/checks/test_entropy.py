import re

import numpy as np

from grpotop.model.finding import Kind, Severity
from tests.analysis.health.synthetic import (
    BASE,
    FLAT,
    LATE,
    NOISE,
    ONE,
    ZERO,
    T,
    case,
    cases,
    report,
    spoiled,
    stretches,
    worst_findings,
)


def test_an_entropy_explosion_is_critical_only_if_reward_fell():
    exploded = {**BASE, **spoiled("entropy", LATE, 4)}
    assert worst_findings(exploded)[Kind.ENTROPY_EXPLOSION].severity is Severity.WARNING
    harmed = {**exploded, **spoiled("reward", LATE, 0.1)}
    assert worst_findings(harmed)[Kind.ENTROPY_EXPLOSION].severity is Severity.CRITICAL


@cases(
    case(
        "a tenth of a high start is no collapse",
        {"reward": FLAT, "entropy": stretches((3, 50), (0.3, 350))},
        "passed",
    ),
    case(
        "it is dated from where it became tiny",
        {"reward": FLAT, "entropy": stretches((3, 50), (0.3, 100), (0.05, 250))},
        r"warning, 14\d-400",
    ),
    case(
        "it dipped, and settled higher",
        {"reward": FLAT, "entropy": stretches((3, 50), (0.05, 30), (0.5, 320))},
        "passed",
    ),
    case(
        "a small rise does not end it",
        {"reward": FLAT, "entropy": stretches((0.5, 50), (0.02, 50), (0.1, 300))},
        "400, active",
    ),
    case(
        "a brief one stays as a note",
        {"reward": FLAT, "entropy": stretches((1, 40), (0.01, 12), (1, 348))},
        "note.*about 0.01",
    ),
    case(
        "reward still rises",
        {"reward": 0.3 * T + 0.01 * NOISE, "entropy": stretches((1, 50), (0.01, 350))},
        "note.*active",
    ),
    case(
        "the task has been learnt",
        {"reward": np.minimum(1, 10 * T), "entropy": stretches((1, 50), (0.01, 350))},
        "note.*active",
    ),
    case(
        "reward rose only a little, long ago",
        {"reward": np.minimum(0.3, 3 * T), "entropy": stretches((1, 50), (0.01, 350))},
        "warning",
    ),
    case(
        "reward was always high",
        {"reward": FLAT + 0.4, "entropy": stretches((1, 50), (0.01, 350))},
        "warning",
    ),
    case("no reward is logged", {"kl": ZERO, "entropy": stretches((1, 50), (0.01, 350))}, "warning"),
)
def test_entropy_collapse(metrics, options, expected):
    assert re.search(expected, report(Kind.ENTROPY_COLLAPSE, metrics, **options))


@cases(
    case(
        "it tripled from almost nothing",
        {"reward": FLAT, "entropy": stretches((0.1, 100), (0.4, 300))},
        "passed",
    ),
    case(
        "it rose by little for its size", {"reward": FLAT, "entropy": stretches((2, 100), (3, 300))}, "passed"
    ),
    case(
        "it was random from the start",
        {"reward": FLAT, "entropy": 8 * ONE},
        "1-400, active: Entropy is 8 from the first step",
    ),
    case(
        "it has only partly come down",
        {"reward": FLAT, "entropy": stretches((0.5, 100), (3, 50), (1, 250))},
        "400, active",
    ),
)
def test_entropy_explosion(metrics, options, expected):
    assert re.search(expected, report(Kind.ENTROPY_EXPLOSION, metrics, **options))
