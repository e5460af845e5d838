import re

from grpotop.analysis.health import examine
from grpotop.model.finding import Kind
from tests.analysis.health.synthetic import (
    LATE,
    ONE,
    case,
    cases,
    report,
    stretches,
    verl,
    worst_findings,
)
from tests.support import run_of


def test_length_pinned_at_a_cap_shows_truncation_in_eval_rows():
    [finding] = examine(
        run_of({"eval_reward": [0.1] * 6, "eval_completion_length": [256, 256, 250, 256, 256, 256]})
    ).findings
    assert (finding.kind, finding.metric) == (Kind.TRUNCATION_HIGH, "eval_completion_length")


def test_a_share_of_ties_is_truncation_only_at_the_cap():
    ties = {"response_length__clip_ratio": ONE, "response_length__mean": 6 * ONE}
    assert Kind.TRUNCATION_HIGH not in worst_findings(verl(**ties, response_length__max=6 * ONE))
    at_cap = worst_findings(
        verl(**ties, response_length__max=6 * ONE), settings={"data.max_response_length": 6}
    )
    assert Kind.TRUNCATION_HIGH in at_cap


@cases(
    case("half of a few rows is not enough", {"completions/clipped_ratio": [0.5] * 10}, "passed"),
    case("half of a whole window is", {"completions/clipped_ratio": [0.5] * 20}, "warning"),
    case(
        "heavy truncation has passed",
        {"completions/clipped_ratio": stretches((0.7, 50), (0, 350))},
        "note.*recovered: From step 1 to .*It has passed",
    ),
    case("it is still nearly all", {"completions/clipped_ratio": stretches((1, 50), (0.8, 350))}, "critical"),
    case(
        "a fifth is a note",
        {"completions/clipped_ratio": stretches((0.2, 100), (0.12, 300))},
        "note, 1-400, active",
    ),
    case(
        "nearly a third is a warning",
        {"completions/clipped_ratio": stretches((0.3, 100), (0.2, 300))},
        "warning, 1-400, active",
    ),
    case(
        "the cap in the settings shows a miscount",
        {"completions/clipped_ratio": ONE, "completions/mean_length": 50 * ONE},
        "far shorter than any cap",
        settings={"max_completion_length": 1000},
    ),
    case(
        "length stays near the cap",
        {"completions/mean_length": stretches((95, 50), (85, 350))},
        "400, active.*against a cap of 100",
        settings={"max_completion_length": 100},
    ),
    case(
        "length has left the cap",
        {"completions/mean_length": stretches((95, 50), (40, 350))},
        "recovered.*It has passed",
        settings={"max_completion_length": 100},
    ),
)
def test_truncation_high(metrics, options, expected):
    assert re.search(expected, report(Kind.TRUNCATION_HIGH, metrics, **options))


@cases(
    case(
        "it rose, but stays under a tenth",
        {"completions/clipped_ratio": stretches((0, 200), (0.09, 200))},
        "passed",
    ),
    case(
        "it rose, but did not double",
        {"completions/clipped_ratio": stretches((0.3, 200), (0.5, 200))},
        "passed",
    ),
    case(
        "it doubled, but by few points",
        {"completions/clipped_ratio": stretches((0.05, 200), (0.11, 200))},
        "passed",
    ),
    case(
        "it climbed and fell back",
        {"completions/clipped_ratio": stretches((0, 200), (0.5, 30), (0, 170))},
        "note.*recovered: Truncation climbed from",
    ),
    case(
        "the climb is a miscount",
        {
            "completions/clipped_ratio": 0.9 * LATE,
            "completions/mean_length": 50 * ONE,
            "completions/max_length": 900 * ONE,
        },
        "EOS",
    ),
)
def test_truncation_rising(metrics, options, expected):
    assert re.search(expected, report(Kind.TRUNCATION_RISING, metrics, **options))
