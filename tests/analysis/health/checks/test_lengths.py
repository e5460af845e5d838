import re

import numpy as np

from grpotop.analysis.health import examine
from grpotop.model.finding import Kind
from grpotop.model.terms import Role
from tests.analysis.health.synthetic import (
    FLAT,
    LATE,
    ONE,
    T,
    case,
    cases,
    report,
    stretches,
)
from tests.support import load_one, write
from tests.writers import json_lines


def test_the_length_of_areal_is_charted_and_judged_without_the_prompt(tmp_path):
    rows = (
        {
            "step": step,
            "ppo_actor/task_reward/avg": 0.5,
            "ppo_actor/prompt_len/avg": 1000,
            "ppo_actor/seq_len/avg": 1400 if step < 30 else 1020,
        }
        for step in range(60)
    )
    run = load_one(write(tmp_path / "log.jsonl", json_lines(rows)))
    assert run.series(Role.LENGTH).values[[0, -1]].tolist() == [400, 20]
    assert "Length fell from 400 to 20 tokens" in [finding.message for finding in examine(run).findings]


@cases(
    case(
        "very short answers tripled",
        {"reward": FLAT, "completions/mean_length": stretches((10, 100), (40, 300))},
        "passed",
    ),
    case(
        "it has only partly come down",
        {"reward": FLAT, "completions/mean_length": stretches((100, 100), (400, 50), (200, 250))},
        "104-400, active.*no gain in reward",
    ),
    case(
        "reward rose earlier, and fell with the growth",
        {"reward": np.minimum(1, 3 * T) - 0.15 * LATE, "completions/mean_length": 100 + 300.0 * LATE},
        "warning",
    ),
)
def test_length_runaway(metrics, options, expected):
    assert re.search(expected, report(Kind.LENGTH_RUNAWAY, metrics, **options))


@cases(
    case(
        "one word is what the task wants",
        {"reward": T, "completions/mean_length": 2 * ONE},
        "note.*from the first step",
    ),
    case("one-word answers grew", {"reward": FLAT, "completions/mean_length": 2 + 100.0 * LATE}, "passed"),
    case(
        "answers were short to begin with",
        {"reward": FLAT, "completions/mean_length": stretches((8, 100), (1, 300))},
        "passed",
    ),
    case(
        "it fell to a third",
        {"reward": FLAT, "completions/mean_length": stretches((300, 100), (100, 300))},
        "passed",
    ),
    case(
        "two short rows in a row",
        {"reward": FLAT, "completions/mean_length": stretches((300, 100), (10, 2), (300, 298))},
        "passed",
    ),
    case(
        "it has only partly come back",
        {"reward": FLAT, "completions/mean_length": stretches((300, 100), (30, 50), (100, 250))},
        "400, active",
    ),
    case(
        "answers became concise as reward rose",
        {"reward": T, "completions/mean_length": stretches((500, 100), (100, 300))},
        "note.*while reward rose",
    ),
    case(
        "as concise, with no gain",
        {"reward": FLAT, "completions/mean_length": stretches((500, 100), (100, 300))},
        "warning",
    ),
    case("it is too early", {"completions/mean_length": [300] * 7}, "skipped: too early"),
)
def test_length_collapse(metrics, options, expected):
    assert re.search(expected, report(Kind.LENGTH_COLLAPSE, metrics, **options))
