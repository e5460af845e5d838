import re

import numpy as np
import pytest

from grpotop.analysis.health import examine
from grpotop.model.finding import Kind, Severity
from tests.analysis.health.synthetic import (
    LATE,
    NOISE,
    T,
    case,
    cases,
    findings_of,
    report,
    spoiled,
    stretches,
    worst_findings,
)
from tests.support import run_of


def test_a_finding_has_its_steps_and_can_recover():
    [lasting] = findings_of(spoiled("reward", LATE, 0.1), Kind.REWARD_COLLAPSE, every=10)
    assert (lasting.severity, lasting.active, lasting.end_step) == (Severity.CRITICAL, True, 4000)
    assert lasting.start_step == pytest.approx(2800, abs=50)
    [past] = findings_of(spoiled("reward", (T > 0.5) & (T < 0.7), 0.1), Kind.REWARD_COLLAPSE)
    assert (past.severity, past.active) == (Severity.WARNING, False)


def test_a_few_zeros_in_a_row_are_chance_where_single_rows_are_often_zero():
    rewards = 1.0 * (np.arange(300) % 8 > 0)
    assert Kind.REWARD_COLLAPSE not in worst_findings({"reward": np.append(rewards, np.zeros(6))})
    assert Kind.REWARD_COLLAPSE in worst_findings({"reward": np.append(rewards, np.zeros(25))})


def test_a_short_run_that_rises_and_falls_has_collapsed():
    noise = 0.03 * NOISE[:24]
    reward = np.concatenate([[0.3, 0.35], np.full(16, 0.55), np.full(6, 0.3)]) + noise
    kinds = {finding.kind for finding in examine(run_of({"reward": reward})).alarms}
    assert kinds == {Kind.REWARD_COLLAPSE}
    assert examine(run_of({"reward": 0.55 + 3 * noise})).alarms == ()


@cases(
    case(
        "a clear fall is small for the level",
        {"reward": stretches((0.6, 3), (1, 200), (0.78, 200), noise=0.005)},
        "passed",
    ),
    case(
        "it is still far above where it began",
        {"reward": stretches((-5, 50), (1, 200), (0.5, 100), noise=0.01)},
        "passed",
    ),
    case(
        "a fall of a third is not critical",
        {"reward": stretches((1, 200), (0.65, 100), noise=0.01)},
        "warning, 201-300, active",
    ),
    case(
        "the costlier of two past falls is told",
        {"reward": stretches((1, 100), (0, 40), (1, 100), (0.5, 10), (1, 100), noise=0.01)},
        "warning, 101-140, recovered.*back by step 141",
    ),
    case(
        "a deepening fall is told by where it is now",
        {"reward": stretches((1, 200), (0.5, 50), (0, 50))},
        "from 1 to 0 ",
    ),
    case(
        "a noisy run lies on its floor",
        {"reward": np.append(stretches((1, 20), noise=1.2).clip(0), np.zeros(25))},
        "critical",
    ),
    case(
        "six rows are too few to know the noise",
        {"reward": stretches((1, 6), (0.5, 25), noise=0.15)},
        "passed",
    ),
    case("three low rows in a young run", {"reward": stretches((1, 8), (0.5, 3), noise=0.05)}, "passed"),
    case(
        "a young run loses a little over a quarter",
        {"reward": stretches((1, 8), (0.72, 10), noise=0.05)},
        "passed",
    ),
    case(
        "a brief and shallow dip",
        {"reward": stretches((1, 100), (0.5, 12), (1, 200), noise=0.2)},
        "note, 101-112",
    ),
    case(
        "a shallow dip that lasted",
        {"reward": stretches((1, 100), (0.5, 30), (1, 200), noise=0.2)},
        "warning, 101-130",
    ),
    case(
        "it falls again to where it once lay",
        {"reward": stretches((0, 200), (1, 100), (0, 4), noise=0.01)},
        "critical, 301-304",
    ),
)
def test_reward_collapse(metrics, options, expected):
    assert re.search(expected, report(Kind.REWARD_COLLAPSE, metrics, **options))
