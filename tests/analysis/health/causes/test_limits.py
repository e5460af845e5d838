"""Answers or prompts that meet a limit, and jobs that run out of memory or data."""

import numpy as np

from grpotop.trainers.settings import BATCHES_IN_EPOCH
from tests.analysis.health.causes.support import (
    NO_CAUSE,
    TASK,
    assert_diagnosed,
    case,
    health_of,
    sound_but,
    warned,
)
from tests.analysis.health.synthetic import BASE, FLAT, NOISE, ONE, ZERO, T, cases, verl

CUT_OFF = "completions/clipped_ratio"
LEAK = 20 + 30 * T + 0.01 * NOISE
LEVEL_LENGTH = {"completions__mean_length": 300 * ONE}


@cases(
    case(
        "many are cut off from the start",
        {"reward": FLAT, CUT_OFF: 0.6 * ONE},
        "length_cap.*max_completion_length is 256.*Raise the length cap",
        settings={"max_completion_length": 256},
    ),
    case("the text is noise", {"reward": FLAT, CUT_OFF: 0.6 * ONE, "entropy": 6 * ONE}, NO_CAUSE),
    case(
        "none ends or scores, and nothing tells why",
        {"reward": ZERO, TASK: ZERO, CUT_OFF: ONE},
        "length_cap.*a wrong end token causes too",
    ),
    case(
        "none ends, yet many are right",
        {"reward": FLAT, TASK: FLAT, CUT_OFF: ONE},
        "template.*leaves room to answer.*A longer cap will not help",
    ),
    case(
        "short answers count as cut off",
        sound_but(completions__clipped_ratio=ONE, completions__max_length=2000 * ONE),
        "template, shown.*does not take for the end",
    ),
    case(
        "the model stops at once",
        {"reward": ZERO, "completions/mean_length": ONE},
        "template.*before it has said anything",
    ),
)
def test_answers_that_end_too_soon_or_never(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)


@cases(
    case(
        "many fill the limit",
        verl(prompt_length__clip_ratio=0.4 * ONE, prompt_length__max=512 * ONE),
        "prompts_cut, shown.*40% of prompts.*Raise data.max_prompt_length",
        settings={"data.max_prompt_length": 512},
    ),
    case(
        "many tie for the longest, below the limit",
        verl(prompt_length__clip_ratio=0.4 * ONE, prompt_length__max=203 * ONE),
        NO_CAUSE,
        settings={"data.max_prompt_length": 512},
    ),
    case(
        "the console says so at every step",
        BASE,
        "prompts_cut.*Prompt is too long",
        warnings=warned("Prompt is too long, truncating", 900),
    ),
    case("the console has said so twice", BASE, NO_CAUSE, warnings=warned("Prompt is too long", 2)),
)
def test_prompts_cut(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)


@cases(
    case(
        "it climbs at every step",
        verl(perf__cpu_memory_used_gb=LEAK),
        "Host memory is leaking.*would reach .* by step 800",
        max_steps=800,
    ),
    case("a script names it in its own way", sound_but(rss_gb=LEAK, **LEVEL_LENGTH), "Memory is leaking"),
    case("it levels off", verl(perf__cpu_memory_used_gb=np.minimum(30, LEAK)), NO_CAUSE),
    case("it grows too slowly to matter", verl(perf__cpu_memory_used_gb=200 + T), NO_CAUSE),
    case(
        "it grows with the answers",
        verl(perf__max_memory_allocated_gb=LEAK, response_length__mean=20 * LEAK),
        NO_CAUSE,
    ),
)
def test_memory_leak(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)


def epochs(count):
    return {"settings": {BATCHES_IN_EPOCH: 100, "trainer.total_epochs": count}, "max_steps": 1000}


@cases(
    case("it has run out", verl(), "ran out at step 400 of 1000.*total_epochs to 10", **epochs(4)),
    case("it will run out", verl(), "will run out at step 600 of 1000", **epochs(6)),
    case("there is enough", verl(), NO_CAUSE, **epochs(10)),
    case("the run has gone past it", verl(), NO_CAUSE, **epochs(2)),
    case(
        "a stream has ended",
        BASE,
        "data_ran_out, shown",
        max_steps=1000,
        warnings=warned("There seems not to be a single sample in your epoch_iterator", 1),
    ),
)
def test_data_ran_out(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)
