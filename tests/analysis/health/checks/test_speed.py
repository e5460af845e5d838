import re

from grpotop.model.finding import Kind
from tests.analysis.health.synthetic import (
    BLIP,
    FLAT,
    LATE,
    ONE,
    case,
    cases,
    report,
    verl,
)


@cases(
    case("there are too few rows", {"reward": FLAT, "step_time": [10] * 15}, "skipped: too early"),
    case("no length is logged", {"reward": FLAT, "step_time": 10 + 10.0 * LATE}, "is unknown"),
    case(
        "length explains part",
        {"completions/mean_length": 100 + 40.0 * LATE, "step_time": 10 + 10.0 * LATE},
        "only part of it",
    ),
    case(
        "one phase has slowed",
        verl(timing_s__step=10 + 10.0 * LATE, timing_s__gen=5 + 10.0 * LATE, timing_s__update_actor=4 * ONE),
        r"20 s, mostly in \w+; ",
    ),
    case(
        "validation is costly",
        verl(timing_s__step=10 * ONE, timing_s__testing=2000.0 * BLIP),
        "At step 301 it took 33m, as long as 200 steps",
    ),
    case(
        "validation is long, but a small share",
        verl(timing_s__step=100 * ONE, timing_s__testing=2000.0 * BLIP),
        "passed",
    ),
    case(
        "validation is a large share of a quick run",
        verl(timing_s__step=ONE, timing_s__testing=200.0 * BLIP),
        "passed",
    ),
)
def test_slowdown(metrics, options, expected):
    assert re.search(expected, report(Kind.SLOWDOWN, metrics, **options))
