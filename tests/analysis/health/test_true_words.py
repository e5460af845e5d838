"""A finding quotes what happened, and not the row at which its test fired."""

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
    ZERO,
    T,
    report,
    spoiled,
    stretches,
    verl,
    worst_findings,
)
from tests.support import run_of


def test_what_hovered_about_its_limit_from_the_start_is_dated_from_the_start():
    metrics = {"reward": FLAT, "frac_reward_zero_std": stretches((0.78, 150), (0.85, 250))}
    assert worst_findings(metrics)[Kind.ZERO_ADVANTAGE].start_step == 1


def test_a_slow_fall_is_measured_from_its_plateau():
    reward = np.interp(T, [0, 0.2, 0.6, 1], [0.3, 0.85, 0.85, 0.1]) + 0.02 * NOISE
    message = worst_findings({"reward": reward})[Kind.REWARD_COLLAPSE].message
    assert float(message.split()[3]) == pytest.approx(0.85, abs=0.04), message


def test_spikes_are_called_harmless_only_in_a_calm_run():
    spike = spoiled("grad_norm", BLIP, 50 * BASE["grad_norm"].max())
    assert "no harm" in report(Kind.GRAD_SPIKE, {**BASE, **spike})
    assert "no harm" not in report(Kind.GRAD_SPIKE, {**BASE, **spike, **spoiled("reward", LATE, 0.1)})


def test_a_reward_that_filtering_keeps_flat_is_not_said_to_stand_still():
    settings = {"algorithm.filter_groups.enable": True}
    assert Kind.REWARD_NOT_IMPROVING in worst_findings(verl(critic__score__mean=FLAT))
    assert Kind.REWARD_NOT_IMPROVING not in worst_findings(verl(critic__score__mean=FLAT), settings=settings)


def test_a_flat_reward_beside_a_rising_validation_is_progress():
    assert Kind.REWARD_NOT_IMPROVING not in worst_findings({"reward": FLAT, "eval_reward": 0.2 + 0.4 * T})


def test_a_model_that_was_ruined_at_once_is_not_cleared_of_a_collapse():
    health = examine(run_of({"reward": ZERO, "frac_reward_zero_std": ONE}))
    assert Kind.REWARD_COLLAPSE not in health.passed


def test_a_stark_symptom_does_not_wait_for_more_rows():
    findings = worst_findings({"reward": [0, 0, 0], "frac_reward_zero_std": [1, 1, 1]}, every=10)
    assert Kind.ZERO_ADVANTAGE in findings


def test_a_gradient_that_climbs_as_reward_turns_down_is_found():
    climb = np.maximum(0, T - 0.6) / 0.4
    metrics = {"reward": 0.8 - 0.2 * climb + 0.02 * NOISE, "grad_norm": 20**climb * np.exp(0.1 * NOISE)}
    assert report(Kind.GRAD_SPIKE, metrics).startswith("warning")
