import numpy as np

from tests.analysis.health.causes.support import (
    GAP,
    NO_CAUSE,
    assert_diagnosed,
    case,
    health_of,
    warned,
)
from tests.analysis.health.synthetic import BASE, BLIP, FLAT, LATE, ONE, ROWS, ZERO, T, cases, spoiled, verl

SAWTOOTH = 0.001 + 0.01 * (np.arange(ROWS) % 20)
COLLAPSE = spoiled("reward", LATE, 0.1)


@cases(
    case(
        "huge before any update",
        {"reward": [0.1], GAP: [6.2]},
        "sampler_weights, shown.*already 6.2 before any update",
    ),
    case(
        "huge from one sync on",
        {**BASE, **COLLAPSE, GAP: 0.01 + 5 * LATE},
        "sampler_weights, shown, from step 281.*jumped from 0.01 to 5.*No training setting",
    ),
    case(
        "it goes back to older weights",
        {**BASE, **COLLAPSE, GAP: 0.001 + 0.2 * LATE},
        "sampler_weights, likely, from step 281.*wrong weights",
    ),
    case(
        "it grows as the policy moves",
        {"reward": FLAT, "kl": 0.5 * T, GAP: 0.001 + 0.3 * T},
        "not getting the new weights.*grew from 0.001.*KL rose",
    ),
    case("it grows between rare syncs", {**BASE, GAP: SAWTOOTH}, "too seldom.*at steps 21 and 41"),
    case("single spikes are no schedule", {**BASE, GAP: 0.001 + np.roll(BLIP, 50) + BLIP}, NO_CAUSE),
    case(
        "an asynchronous run lags by design",
        verl(rollout_corr__kl=0.001 + 0.04 * T, fully_async__count__stale_samples_processed=ONE),
        NO_CAUSE,
    ),
    case(
        "it grows only with the entropy", {**BASE, "entropy": 0.2 + 0.8 * T, GAP: 0.01 + 0.04 * T}, NO_CAUSE
    ),
)
def test_sampler_weights(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)


@cases(
    case("too large but level", {**BASE, GAP: 0.3 * ONE}, "sampler_numerics.*since the first row"),
    case("large for so low an entropy", {**BASE, "entropy": 0.1 * ONE, GAP: 0.05 * ONE}, "sampler_numerics"),
    case("usual for its entropy", {**BASE, "entropy": 0.5 * ONE, GAP: 0.05 * ONE}, NO_CAUSE),
    case(
        "the policy had broken down first",
        {**BASE, **COLLAPSE, GAP: 0.015 + 3 * np.maximum(0, T - 0.72)},
        NO_CAUSE,
    ),
    case(
        "generation has lost its cache",
        {"reward": ZERO, "frac_reward_zero_std": ONE, "completions/clipped_ratio": ONE},
        "sampler_numerics.*Caching is incompatible.*gradient_checkpointing",
        warnings=warned("Caching is incompatible with gradient checkpointing", 28),
    ),
)
def test_sampler_numerics(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)
