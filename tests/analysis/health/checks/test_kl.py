import re

from grpotop.model.finding import Kind
from tests.analysis.health.synthetic import (
    T,
    case,
    cases,
    report,
    stretches,
)


@cases(
    case(
        "it was high at first, and came down",
        {"kl": stretches((5, 20), (0.01, 380))},
        "1-21, recovered: KL is 5 from the first step",
    ),
    case("it crept up to a vast level", {"kl": 8 * T}, "warning.*KL has been about"),
    case("it crept up to a modest level", {"kl": T}, "passed"),
    case("a brief dip ended", {"kl": stretches((1, 100), (0.01, 6), (1, 294))}, "passed"),
    case(
        "a jump did harm, and passed",
        {
            "kl": stretches((0.01, 100), (1, 50), (0.01, 250)),
            "reward": stretches((1, 100), (0.8, 50), (1, 250), noise=0.02),
        },
        "warning.*recovered.*reward fell",
    ),
    case(
        "the harmful jump is told before the larger",
        {
            "kl": stretches((0.01, 100), (1, 50), (0.01, 150), (4, 100)),
            "reward": stretches((1, 100), (0.8, 50), (1, 250), noise=0.02),
        },
        "to 1 around step 101",
    ),
    case(
        "a high jump settled as reward rose",
        {"kl": stretches((0.01, 100), (3, 50), (0.3, 250)), "reward": T},
        "note.*recovered.*went on rising.*only if reward suffers",
    ),
    case(
        "a few rows overflowed",
        {"kl": stretches((0.01, 100), (500, 1), (0.01, 100), (500, 1), (0.01, 100), (500, 1), (0.01, 97))},
        "passed 100 in 3 rows",
    ),
    case("it is too early", {"kl": [0.01] * 5}, "skipped: too early"),
)
def test_kl_blowup(metrics, options, expected):
    assert re.search(expected, report(Kind.KL_BLOWUP, metrics, **options))
