"""Groups that score alike, because their answers are copies, all wrong or all right."""

import numpy as np

from tests.analysis.health.causes.support import (
    ALL_FLAT,
    NO_CAUSE,
    TASK,
    assert_diagnosed,
    case,
    health_of,
    sound_but,
)
from tests.analysis.health.synthetic import BASE, FLAT, LATE, NOISE, ONE, ROWS, ZERO, T, cases

MIDDLING = 0.5 + 0.15 * NOISE
RARELY_RIGHT = 0.03 * (np.arange(ROWS) % 15 == 0)
TOKENS = np.cumsum(np.random.default_rng(0).integers(900, 1100, ROWS))
SOME_FLAT = {"reward": FLAT, "frac_reward_zero_std": 0.3 * ONE}


@cases(
    case(
        "the temperature is low",
        {"reward": FLAT, "frac_reward_zero_std": 0.6 * ONE},
        "no_diversity.*temperature is 0.05.*Raise temperature",
        settings={"temperature": 0.05},
    ),
    case("a low temperature does no harm", sound_but(**SOME_FLAT), NO_CAUSE, settings={"temperature": 0.3}),
    case(
        "the dumps hold copies",
        sound_but(samples__duplicates=0.75 * ONE),
        "no_diversity, shown.*75% of the dumped answers.*own seed",
    ),
    case(
        "short answers repeat by chance",
        sound_but(samples__duplicates=0.75 * ONE, completions__mean_length=2 * ONE),
        NO_CAUSE,
    ),
    case("a policy that has learnt repeats itself", sound_but(samples__duplicates=0.9 * T), NO_CAUSE),
    case(
        "every answer is used four times",
        {**SOME_FLAT, "num_tokens": 4 * TOKENS},
        "no_diversity.*multiple of 4",
        settings={"num_generations": 8},
    ),
    case(
        "token counts are only rounded",
        {**SOME_FLAT, "num_tokens": 10 * TOKENS},
        NO_CAUSE,
        settings={"num_generations": 10},
    ),
    case("flat at a middling reward", {"reward": MIDDLING, **ALL_FLAT}, "probably copies"),
    case(
        "flat from one step on",
        {"reward": MIDDLING, "frac_reward_zero_std": np.where(LATE, 1, 0.1)},
        "no_diversity, likely, from step 281",
    ),
    case(
        "groups of two",
        {"reward": FLAT, "frac_reward_zero_std": 0.9 * ONE},
        "too small.*Raise num_generations",
        settings={"num_generations": 2},
    ),
)
def test_no_diversity(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)


@cases(
    case(
        "hardly any answer is right",
        {"reward": RARELY_RIGHT, "frac_reward_zero_std": 1 - RARELY_RIGHT},
        "too_hard.*so the scorer can pay.*easier prompts",
    ),
    case(
        "only the format is learnt",
        {"reward": RARELY_RIGHT + T, TASK: RARELY_RIGHT * (T < 0.3), "rewards/format/mean": T},
        "too_hard",
    ),
    case(
        "a model that once scored well is not short of easy prompts",
        {
            "reward": np.where(LATE, RARELY_RIGHT, 0.85 + 0.02 * NOISE),
            "frac_reward_zero_std": np.where(LATE, 1, 0.2),
        },
        NO_CAUSE,
    ),
    case("every answer is right", {"reward": ONE, **ALL_FLAT}, "too_easy.*scorer can fail a wrong answer"),
    case(
        "the task has been learnt",
        {"reward": np.minimum(1, 0.3 + 2 * T), "frac_reward_zero_std": np.minimum(1, 3 * T)},
        "too_easy.*the task is learnt",
    ),
    case(
        "every answer is right from one step on",
        {"reward": np.where(LATE, 1, BASE[TASK]), "frac_reward_zero_std": np.where(LATE, 1, ZERO)},
        NO_CAUSE,
    ),
)
def test_difficulty(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)
