import re

import numpy as np

from grpotop.model.finding import Kind
from tests.analysis.health.synthetic import (
    BLIP,
    FLAT,
    ROWS,
    case,
    cases,
    report,
    stretches,
)


@cases(
    case(
        "reward fell after it",
        {"reward": stretches((1, 300), (0.8, 100), noise=0.02), "grad_norm": 1 + 30.0 * BLIP},
        "warning.*reward fell after it",
    ),
    case(
        "a burst is going on",
        {"reward": FLAT, "grad_norm": stretches((1, 395), (20, 5))},
        "warning.*5 gradient spikes, the largest",
    ),
    case(
        "several were huge",
        {"reward": FLAT, "grad_norm": stretches((1, 200), (2000, 3), (1, 197))},
        "warning",
    ),
    case(
        "a large one is not called harmless",
        {"reward": FLAT, "grad_norm": 1 + 500.0 * BLIP},
        r"note.*at step 301\. .*applies\.$",
    ),
    case(
        "it is too soon to call it harmless",
        {"reward": FLAT, "grad_norm": stretches((1, 399), (30, 1))},
        r"active.*at step 400\. ",
    ),
    case("a grave one is a warning", {"reward": FLAT, "grad_norm": 1 + 1e5 * BLIP}, "warning, 301-301"),
    case(
        "a huge one in the first rows",
        {"reward": FLAT, "grad_norm": stretches((1, 1), (1e5, 1), (1, 398))},
        "at step 2",
    ),
    case(
        "frequent spikes do not become the usual",
        {"reward": FLAT, "grad_norm": np.resize([1, 1, 1, 1, 1, 1, 1, 1e6, 1e6, 1e6], ROWS)},
        "400, active",
    ),
)
def test_grad_spike(metrics, options, expected):
    assert re.search(expected, report(Kind.GRAD_SPIKE, metrics, **options))
