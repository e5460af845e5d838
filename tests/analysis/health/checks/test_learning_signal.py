import re

import numpy as np
import pytest

from grpotop.analysis.health import examine
from grpotop.model.finding import Kind
from tests.analysis.health.synthetic import (
    BASE,
    BLIP,
    FLAT,
    LATE,
    NOISE,
    ONE,
    ROWS,
    ZERO,
    T,
    case,
    cases,
    report,
    stretches,
    verl,
    worst_findings,
)
from tests.support import run_of


def rloo(share_of_flat_batches, gradient):
    """Its KL penalty gives a gradient of about 0.1, and makes the logged share of flat groups 0."""
    is_flat_batch = np.arange(ROWS) % 10 < 10 * share_of_flat_batches
    norms = np.where(is_flat_batch, 0.1, gradient) * np.exp(0.3 * NOISE)
    return {**BASE, "frac_reward_zero_std": ZERO, "reward_std": 0.4 * ~is_flat_batch, "grad_norm": norms}


@pytest.mark.parametrize("settings", [{}, {"normalize_advantages": False, "beta": 0.05}])
def test_flat_groups_that_a_kl_penalty_hides_show_in_the_gradient(settings):
    assert "probably flat" in worst_findings(rloo(0.2, 0.1), settings=settings)[Kind.ZERO_ADVANTAGE].message
    assert Kind.ZERO_ADVANTAGE not in worst_findings(rloo(0.2, 4), settings=settings)


def test_hidden_flat_groups_are_not_passed_for_want_of_evidence():
    health = examine(run_of(rloo(0, 0.1), settings={"normalize_advantages": False, "beta": 0.05}))
    assert "KL penalty" in health.skipped[Kind.ZERO_ADVANTAGE]


@pytest.mark.parametrize(
    ("metrics", "settings"),
    [
        (verl(critic__score__mean=ZERO, critic__score__min=ZERO, critic__score__max=ZERO), {}),
        (verl(critic__score__mean=ONE, critic__advantages__min=ZERO, critic__advantages__max=ZERO), {}),
        (verl(actor__grad_norm=ZERO), {}),
        ({"env/all/reward/total": ZERO, "env/all/by_group/frac_mixed": ZERO}, {}),
        (
            {
                "train/agg/all/x/reward/mean": FLAT,
                "train/agg/all/solved_none": 0.05 * ONE,
                "train/agg/all/solved_all": 0.9 * ONE,
            },
            {},
        ),
        (
            {"rollout/raw_reward": 0.1 * FLAT * BLIP, "rollout/zero_std/count_0.0": 31 * ONE},
            {"rollout_batch_size": 32},
        ),
        ({**BASE, "grad_norm": ZERO, "frac_reward_zero_std": ZERO}, {"scale_rewards": "batch"}),
    ],
    ids=["reward range", "advantage range", "gradient", "tinker", "prime-rl", "slime", "spread of the batch"],
)
def test_every_sign_of_no_signal(metrics, settings):
    findings = worst_findings(metrics, settings=settings)
    assert Kind.ZERO_ADVANTAGE in findings
    assert Kind.NO_GRADIENT not in findings


@cases(
    case(
        "most groups are flat in too few rows",
        {"reward": FLAT[:15], "frac_reward_zero_std": [0.9] * 15},
        "passed",
    ),
    case("three groups in four are flat", {"reward": FLAT, "frac_reward_zero_std": 0.75 * ONE}, "passed"),
    case(
        "three steps in four are wholly flat",
        {"reward": FLAT, "reward_std": np.resize([0, 0, 0, 1], ROWS)},
        "75% of steps",
    ),
    case(
        "a total lack shows before a window fills",
        {"reward": FLAT[:120], "frac_reward_zero_std": stretches((0, 100), (1, 20))},
        "critical, 101-120",
    ),
    case(
        "it has only partly passed",
        {"reward": FLAT, "frac_reward_zero_std": stretches((0.9, 100), (0.7, 300))},
        "warning, 1-400, active",
    ),
    case(
        "solved prompts are not critical",
        {"reward": ONE, "frac_reward_zero_std": ONE},
        "warning.*at about the best reward",
    ),
    case(
        "the best so far may be poor",
        {"reward": 0.5 * ONE, "frac_reward_zero_std": ONE},
        "critical.*all right, all wrong",
    ),
    case(
        "0 is the best of penalties",
        {"reward": stretches((-1, 50), (0, 350)), "frac_reward_zero_std": ONE},
        "all right, all wrong",
    ),
    case(
        "the task's score says more than the total",
        {"reward": ONE, "rewards/accuracy/mean": ZERO, "frac_reward_zero_std": ONE},
        "at a poor reward",
    ),
    case(
        "single answers have scored far more",
        verl(
            critic__score__mean=ONE, critic__score__max=stretches((10, 1), (1, 399)), critic__score__min=ONE
        ),
        "at a poor reward",
    ),
    case(
        "most groups are all wrong",
        {
            "train/agg/all/x/reward/mean": ONE,
            "train/agg/all/solved_none": 0.9 * ONE,
            "train/agg/all/solved_all": ZERO,
        },
        "at a poor reward",
    ),
    case("a mean that never moves", {"reward": 0.5 * ONE}, "of steps had equal rewards"),
    case("a mean that moves shows nothing", {"reward": FLAT}, "skipped: no reward spread"),
    case(
        "a guess from the gradient is never critical",
        {"reward": FLAT, "reward_std": ZERO, "frac_reward_zero_std": ZERO, "kl": T, "grad_norm": ONE},
        "warning.*probably flat",
    ),
    case("there are too few rows", {"reward": FLAT, "frac_reward_zero_std": [1] * 5}, "skipped: too early"),
)
def test_zero_advantage(metrics, options, expected):
    assert re.search(expected, report(Kind.ZERO_ADVANTAGE, metrics, **options))


@cases(
    case(
        "one row with a gradient does not end it",
        {"reward": FLAT, "frac_reward_zero_std": ZERO, "grad_norm": stretches((0, 398), (1, 1), (0, 1))},
        "critical, 1-400.*No gradient reaches the weights",
    ),
    case(
        "a row's last step may be flat by chance",
        {"reward": FLAT, "frac_reward_zero_std": 0.6 * ONE, "grad_norm": 1.0 * ~LATE},
        "passed",
        every=10,
    ),
    case(
        "but not in every row of the run",
        {"reward": FLAT, "frac_reward_zero_std": 0.6 * ONE, "grad_norm": ZERO},
        "critical",
        every=10,
    ),
    case(
        "nor where a row is one step",
        {"reward": FLAT, "frac_reward_zero_std": 0.6 * ONE, "grad_norm": 1.0 * ~LATE},
        "critical",
    ),
    case(
        "cut-off answers may be masked",
        {"frac_reward_zero_std": ZERO, "grad_norm": ZERO, "completions/clipped_ratio": ONE},
        "length cap cuts answers off",
    ),
    case(
        "cut-off answers are not masked",
        {"frac_reward_zero_std": ZERO, "grad_norm": ZERO, "completions/clipped_ratio": ONE},
        "No gradient reaches the weights",
        settings={"mask_truncated_completions": False},
    ),
    case(
        "few answers are cut off",
        {"frac_reward_zero_std": ZERO, "grad_norm": ZERO, "completions/clipped_ratio": ZERO},
        "No gradient reaches the weights",
    ),
    case(
        "only the batch's spread is logged",
        {"reward": FLAT, "reward_std": ONE, "grad_norm": ZERO},
        "critical",
    ),
    case(
        "the spread is known to be the batch's",
        {"reward": FLAT, "reward_std": ONE, "frac_reward_zero_std": ZERO, "grad_norm": ZERO},
        "skipped: nothing shows",
        settings={"scale_rewards": "batch"},
    ),
)
def test_no_gradient(metrics, options, expected):
    assert re.search(expected, report(Kind.NO_GRADIENT, metrics, **options))
