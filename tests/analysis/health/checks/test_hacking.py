import re

import numpy as np
import pytest

from grpotop.model.finding import Kind
from tests.analysis.health.synthetic import (
    FLAT,
    NOISE,
    ROWS,
    ZERO,
    T,
    case,
    cases,
    report,
    worst_findings,
)


@pytest.mark.parametrize(
    ("other", "is_suspect"), [("judge", True), ("incorrect_format_penalty", False), ("tags", False)]
)
def test_one_component_makes_the_gain_while_another_stays_on_the_floor(other, is_suspect):
    floor = 0.1 * (NOISE > 1.5)
    metrics = {"reward": 5 * T + floor, "rewards/wordy/mean": 5 * T, f"rewards/{other}/mean": floor}
    assert (Kind.HACKING_SUSPECT in worst_findings(metrics)) is is_suspect


@cases(
    case(
        "the task's score turned down",
        {"reward": T, "rewards/accuracy/mean": np.minimum(2 * T, 1.1 - T)},
        r"warning, 1[45]\d-400.*accuracy fell",
    ),
    case(
        "it turned down, and so did reward",
        {"reward": np.minimum(2 * T, 1.1 - T), "rewards/accuracy/mean": np.minimum(2 * T, 1.1 - T)},
        "passed",
    ),
    case(
        "it slipped only a little from its peak",
        {"reward": T, "rewards/accuracy/mean": np.minimum(2 * T, 1 - 0.2 * T)},
        "passed",
    ),
    case(
        "what turned down is not the task",
        {"reward": T, "rewards/accuracy/mean": T, "rewards/a/mean": np.minimum(2 * T, 1.1 - T)},
        "passed",
    ),
    case(
        "the task rose, so a fall elsewhere is no hack",
        {"reward": T, "rewards/accuracy/mean": T, "rewards/correctness/mean": 1 - T},
        "passed",
    ),
    case(
        "the task crept up from nothing",
        {
            "reward": T,
            "rewards/a/mean": T,
            "rewards/accuracy/mean": 0.02 * T + 0.1 * (np.arange(ROWS) == 200),
        },
        "accuracy stayed near 0, as a made the gain",
    ),
    case(
        "an unnamed score lost a third, and the gain was shared",
        {"reward": 2 * T, "rewards/a/mean": T, "rewards/b/mean": T, "rewards/c/mean": 1 - 0.4 * T},
        "passed",
    ),
    case(
        "an unnamed score lost most of itself",
        {"reward": 2 * T, "rewards/a/mean": T, "rewards/b/mean": T, "rewards/c/mean": 1 - 0.8 * T},
        "c fell",
    ),
    case(
        "an unnamed score lost a third to one winner",
        {"reward": T, "rewards/a/mean": T, "rewards/c/mean": 1 - 0.4 * T},
        "c fell.*a went from",
    ),
    case(
        "an unnamed score is dead, and the gain was shared",
        {"reward": 2 * T, "rewards/a/mean": T, "rewards/b/mean": T, "rewards/c/mean": ZERO},
        "passed",
    ),
    case(
        "the task's score is dead, and the gain was shared",
        {"reward": 2 * T, "rewards/a/mean": T, "rewards/b/mean": T, "rewards/accuracy/mean": ZERO},
        "accuracy stayed 0",
    ),
    case(
        "a penalty stayed at 0",
        {"reward": T, "rewards/a/mean": T, "rewards/length_penalty/mean": ZERO},
        "passed",
    ),
    case(
        "another score stayed at 0, and the task's held",
        {"reward": T, "rewards/a/mean": T, "rewards/b/mean": ZERO, "rewards/accuracy/mean": FLAT},
        "passed",
    ),
    case("validation fell", {"reward": T, "eval_a_reward": 1 - 0.8 * T}, "a.* fell from"),
    case(
        "validation rose first",
        {"reward": T, "eval_a_reward": np.minimum(0.5 + T, 2 - 2 * T)},
        r"warning, [12]\d\d-400",
    ),
    case(
        "only one of two sets fell", {"reward": T, "eval_a_reward": 1 - 0.8 * T, "eval_b_reward": T}, "passed"
    ),
    case(
        "the text began to loop",
        {"reward": T, "samples/repeated_text": 0.8 * T, "completions/mean_length": 400 - 300 * T},
        "repeated text rose to 76% and length halved",
    ),
    case("nothing could show a hack", {"reward": T}, "skipped: no reward components"),
)
def test_hacking_suspect(metrics, options, expected):
    assert re.search(expected, report(Kind.HACKING_SUSPECT, metrics, **options))
