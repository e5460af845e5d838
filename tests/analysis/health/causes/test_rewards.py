"""A scorer that is broken, or that the policy has learnt to cheat, as the metrics alone show them."""

import numpy as np

from tests.analysis.health.causes.support import (
    ALL_FLAT,
    NO_CAUSE,
    TASK,
    assert_diagnosed,
    case,
    health_of,
    sound_but,
    warned,
)
from tests.analysis.health.synthetic import BASE, FLAT, LATE, NOISE, ROWS, ZERO, T, cases

LENGTH = "completions/mean_length"
STYLE = BASE["rewards/style/mean"]
GROWING = (100 + 400 * T) * (1 + 0.05 * NOISE)
FALLING = 0.4 - 0.3 * T + 0.02 * np.roll(NOISE, 7)


def dealt_out(chance_by_prompt):
    """Score 8 groups of 4 at each step with 0 or 1."""
    scores = np.random.default_rng(0).random((ROWS, 8, 4)) < np.reshape(chance_by_prompt, (-1, 1))
    return {
        "reward": scores.mean(axis=(1, 2)),
        "reward_std": scores.std(axis=(1, 2)),
        "frac_reward_zero_std": (scores.std(axis=2) == 0).mean(axis=1),
    }


@cases(
    case(
        "a function always returns None",
        BASE,
        "scorer, shown.*judge has been None or NaN in all 400 rows",
        valueless=frozenset({"rewards/judge/mean"}),
    ),
    case(
        "a function is None for other tasks",
        sound_but(rewards__code__mean=np.where(NOISE > 0, np.nan, FLAT)),
        NO_CAUSE,
    ),
    case(
        "right answers have a negative weight",
        {"reward": STYLE - FALLING, TASK: FALLING, "rewards/style/mean": STYLE},
        "Right answers are punished.*weight of -1",
    ),
    case(
        "the sign is flipped",
        {"reward": -FALLING, TASK: -FALLING, "rewards/accuracy/std": np.sqrt(FALLING * (1 - FALLING))},
        "sign of the task's score seems to be flipped",
    ),
    case(
        "scores of 1 and -1 are below 0 on average",
        {"reward": -FALLING, TASK: -FALLING, "rewards/accuracy/std": np.sqrt(1 - FALLING**2)},
        NO_CAUSE,
    ),
    case(
        "it never pays, and the console says why",
        {"reward": ZERO, **ALL_FLAT},
        "scorer, likely.*exactly 0 in all 400 rows.*Failed to parse.*prompts are too hard",
        warnings=warned("Failed to parse gold solution", 3200),
    ),
    case(
        "it stops paying",
        {"reward": FLAT * ~LATE, LENGTH: BASE[LENGTH]},
        "scorer, likely, from step 281.*stopped paying",
    ),
    case(
        "it stops as the answers change",
        {"reward": FLAT * ~LATE, LENGTH: np.where(LATE, 2, BASE[LENGTH])},
        NO_CAUSE,
    ),
    case("scores fall by chance", dealt_out(0.3), "nothing to do with", settings={"num_generations": 4}),
    case(
        "prompts differ in difficulty",
        dealt_out([0.02, 0.02, 0.05, 0.05, 0.1, 0.3, 0.9, 0.95]),
        NO_CAUSE,
        settings={"num_generations": 4},
    ),
)
def test_scorer(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)


def paid_by_length(task):
    return {"reward": task + GROWING / 500, TASK: task, "rewards/effort/mean": GROWING / 500, LENGTH: GROWING}


@cases(
    case(
        "length is paid for",
        paid_by_length(np.roll(FLAT, 7)),
        "reward_hacked.*effort pays for long answers.*Changing the length cap will not fix it",
    ),
    case("longer answers are also better", paid_by_length(BASE[TASK]), NO_CAUSE),
    case(
        "validation shows a real gain",
        {**paid_by_length(np.roll(FLAT, 7)), "eval_reward": 0.2 + T, f"eval_{TASK}": 0.2 + 0.5 * T},
        NO_CAUSE,
    ),
    case(
        "validation is paid by length too",
        {**paid_by_length(np.roll(FLAT, 7)), "eval_reward": 0.2 + T, f"eval_{TASK}": FLAT},
        "reward_hacked.*effort pays for long answers",
    ),
    case(
        "the task is traded away",
        {"reward": FALLING + T, TASK: FALLING, "rewards/format/mean": T},
        "reward_hacked.*without doing the task",
    ),
    case(
        "text decays as reward rises",
        {"reward": 0.2 + 0.02 * NOISE + 2 * np.maximum(0, T - 0.7), "samples/repeated_text": 0.7 * LATE},
        "reward_hacked.*repeated text rose",
    ),
    case(
        "only entropy rises with the reward",
        {"reward": 0.2 + 0.02 * NOISE + 2 * np.maximum(0, T - 0.7), "entropy": 0.5 + 2 * LATE},
        NO_CAUSE,
    ),
    case(
        "answers that never end are paid",
        {"reward": 0.2 + 0.7 * T, "completions/clipped_ratio": np.clip(3 * T - 1, 0, 0.9)},
        "pays for answers that never end.*A longer cap would only make them longer",
    ),
)
def test_reward_hacked(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)
