import re

from grpotop.model.finding import Kind
from tests.analysis.health.synthetic import (
    FLAT,
    ONE,
    case,
    cases,
    report,
    stretches,
)


@cases(
    case(
        "it looped from the start",
        {"reward": FLAT, "samples/repeated_text": 0.9 * ONE},
        r"1-400.*90% of completions repeat themselves\. ",
    ),
    case(
        "it has only partly passed",
        {"reward": FLAT, "samples/repeated_text": stretches((0, 100), (0.5, 20), (0.15, 280))},
        "400, active.*up from 0%",
    ),
    case(
        "a burst passed",
        {"reward": FLAT, "samples/repeated_text": stretches((0, 100), (1, 2), (0, 298))},
        r"note.* 33% of.*pays for repetition\.$",
    ),
    case(
        "there are too few rows", {"reward": FLAT, "samples/repeated_text": [0, 1, 1]}, "skipped: too early"
    ),
)
def test_degenerate_text(metrics, options, expected):
    assert re.search(expected, report(Kind.DEGENERATE_TEXT, metrics, **options))
