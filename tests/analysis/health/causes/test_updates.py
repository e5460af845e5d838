"""Updates that are too large, or that do not move the policy."""

import numpy as np

from tests.analysis.health.causes.support import NO_CAUSE, assert_diagnosed, case, health_of, sound_but
from tests.analysis.health.synthetic import BASE, FLAT, LATE, ONE, ROWS, ZERO, T, cases, spoiled, stretches

STEPS = np.arange(1, ROWS + 1)
STILL = {"reward": FLAT, "grad_norm": BASE["grad_norm"]}
COSINE = 1e-6 * (1 + np.cos(np.pi * T)) / 2


@cases(
    case(
        "the rate reaches 0 early",
        {**STILL, "learning_rate": 1e-6 * (STEPS < 6)},
        "not_updating, shown, from step 6.*learning_rate has been 0 since step 6, down from 1e-6",
    ),
    case(
        "it shows within the first steps",
        {"reward": FLAT[:5], "grad_norm": FLAT[:5], "learning_rate": ZERO[:5]},
        "not_updating, shown",
    ),
    case("a schedule ends at 0", sound_but(learning_rate=COSINE), NO_CAUSE, max_steps=ROWS),
    case(
        "a table rounds the rate to 0",
        {"reward": FLAT.round(4), "grad_norm": FLAT.round(4), "learning_rate": ZERO},
        NO_CAUSE,
    ),
    case(
        "KL stays at 0",
        {**STILL, "kl": 1e-9 * ONE, "learning_rate": 1e-6 * ONE},
        "After 399 updates, KL from the reference is only 1e-9.*not frozen",
    ),
    case("a KL of 0 is logged with no reference", {**STILL, "kl": ZERO}, NO_CAUSE, settings={"beta": 0}),
    case(
        "a warm-up has only begun",
        {**STILL, "kl": 1e-9 * ONE, "learning_rate": 1e-9 * STEPS},
        NO_CAUSE,
        max_steps=10_000,
    ),
    case("the rate is tiny", {**STILL, "learning_rate": 1e-9 * ONE}, "too low to move.*Raise "),
    case("a low rate that works", sound_but(learning_rate=1e-7 * ONE), NO_CAUSE),
    case(
        "the penalty holds it",
        {**STILL, "kl": 0.002 * ONE},
        "KL penalty holds.*beta is 20",
        settings={"beta": 20},
    ),
    case("it learns despite the penalty", sound_but(kl=0.002 * ONE), NO_CAUSE, settings={"beta": 20}),
)
def test_not_updating(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)


@cases(
    case(
        "KL leaps in the first updates",
        {"reward": FLAT, "kl": stretches((0, 1), (3, 399)), "learning_rate": 1e-4 * ONE},
        "learning_rate_high, likely, from step 2.*reached 3 by step 2.*rate was 0.0001",
    ),
    case("the reference is another model", {"reward": FLAT, "kl": 3 * ONE}, NO_CAUSE),
    case("the leap did no harm", sound_but(kl=stretches((0, 1), (1, 399))), NO_CAUSE),
    case(
        "entropy leaps where no KL is logged",
        {"reward": FLAT, "entropy": stretches((0.4, 1), (4, 399))},
        "learning_rate_high.*Entropy went from 0.4 to 4",
    ),
    case(
        "KL leaps just before a collapse",
        {**BASE, **spoiled("kl", T > 0.68, 8), **spoiled("reward", LATE, 0.1)},
        "learning_rate_high, likely, from step 273.*Lower learning_rate",
    ),
    case(
        "KL leaps only after it",
        {**BASE, **spoiled("kl", T > 0.8, 8), **spoiled("reward", LATE, 0.1)},
        NO_CAUSE,
    ),
    case(
        "the collapse comes long after an early leap",
        {**BASE, "kl": stretches((0, 1), (1, 399)), **spoiled("reward", LATE, 0.1)},
        NO_CAUSE,
    ),
)
def test_learning_rate_high(metrics, options, expected):
    assert_diagnosed(health_of(metrics, **options), expected)
