import re

import numpy as np

from grpotop.model.finding import Kind
from tests.analysis.health.synthetic import (
    FLAT,
    case,
    cases,
    report,
    stretches,
)


@cases(
    case("it is near 1 already", {"reward": np.minimum(1, FLAT + 0.45)}, "little room to rise"),
    case("its scale goes beyond 1", {"reward": FLAT + 5}, "tells good samples from bad"),
    case("it is flat, but the run is young", {"reward": FLAT[:250]}, "note, 1-250"),
    case("it has few rows, however many steps", {"reward": FLAT[:20]}, r"note.*\d\. Check that", every=50),
    case(
        "a chart's title shows a rise",
        {"reward": stretches((0.6, 9), (0.3, 31), (0.55, 160), (0.4, 160), (0.5, 40), noise=0.05)},
        "passed",
    ),
)
def test_reward_not_improving(metrics, options, expected):
    assert re.search(expected, report(Kind.REWARD_NOT_IMPROVING, metrics, **options))
