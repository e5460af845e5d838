"""Advice fits the run's trainer and settings, and never conflicts."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from grpotop.analysis.health import examine
from grpotop.jobs.endings.wording import plain_ending
from grpotop.model.ending import Cause
from grpotop.model.finding import Kind
from grpotop.model.run import Checkpoint
from tests.analysis.health.synthetic import (
    BASE,
    EXAMPLES,
    FLAT,
    LATE,
    ONE,
    ZERO,
    T,
    spoiled,
    stretches,
    verl,
    worst_findings,
)
from tests.support import run_of


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"overlong_filter": True, "mask_truncated_completions": False}, "left out of the loss"),
        ({"overlong_filter": False, "mask_truncated_completions": True}, "scored as if whole"),
        ({}, "Unless --overlong_filter is on"),
    ],
)
def test_ms_swift_masks_cut_off_answers_by_its_own_option(settings, words):
    metrics = {"train_speed(s/it)": ONE, "reward": FLAT, "completions/clipped_ratio": ONE}
    assert words in worst_findings(metrics, settings=settings)[Kind.TRUNCATION_HIGH].advice


def test_a_correction_that_must_be_on_already_is_not_advised():
    gap = 0.5 * ONE
    assert (
        "Use "
        not in worst_findings({"rollout/reward_mean": FLAT, "vllm_kl": gap})[Kind.SAMPLER_MISMATCH].advice
    )
    assert "rollout_is=token" in worst_findings(verl(rollout_corr__kl=gap))[Kind.SAMPLER_MISMATCH].advice


def test_advice_uses_the_trainers_own_names():
    [finding] = examine(
        run_of({"critic/score/mean": [0] * 5, "response_length/clip_ratio": [1] * 5})
    ).findings
    assert "data.max_response_length" in finding.advice


def test_advice_does_not_contradict_itself():
    fallen = {**spoiled("reward", T > 0.3, 0), **spoiled("completions/clipped_ratio", T > 0.3, 1)}
    advice = " ".join(
        finding.advice
        for finding in worst_findings({**BASE, **fallen, "completions/max_length": 300 * ONE}).values()
    ).lower()
    assert "lower learning_rate" in advice
    assert not re.search(r"raise [^.,]*(learning_rate|max_completion_length)", advice)


def test_advice_names_only_what_would_be_a_change():
    def advice(**settings):
        runaway = {**BASE, **EXAMPLES[Kind.LENGTH_RUNAWAY].failing}
        return worst_findings(runaway, settings=settings)[Kind.LENGTH_RUNAWAY].advice

    assert ("dr_grpo" in advice(loss_type="grpo"), "dr_grpo" in advice(loss_type="dapo")) == (True, False)
    assert "before step" not in worst_findings({**BASE, "grad_norm": np.nan * T})[Kind.NON_FINITE].advice
    short = {"completions/clipped_ratio": ONE, "completions/max_length": 2000 * ONE}
    assert "EOS" in worst_findings({**BASE, **short})[Kind.TRUNCATION_HIGH].advice


@pytest.mark.parametrize(("kl", "is_patient"), [(0.01, True), (1e6, False)])
def test_patience_is_advised_only_where_nothing_else_is_wrong(kl, is_patient):
    findings = examine(run_of({"reward": [0.3, 0.4] * 30, "kl": [kl] * 60})).findings
    [advice] = [finding.advice for finding in findings if finding.kind is Kind.REWARD_NOT_IMPROVING]
    assert ("take 300 steps" in advice) == is_patient


def advice_on(kind, metrics, **facts):
    """Return the advice of one finding, in a run that also has these fields."""
    findings = examine(replace(run_of(metrics), **facts)).findings
    [advice] = [finding.advice for finding in findings if finding.kind is kind]
    return advice


@pytest.mark.parametrize(
    ("saved_steps", "words"),
    [
        ((), "Resume from a checkpoint before step 281."),
        ((100, 200, 300), "Resume from checkpoint-200, the last checkpoint before step 281."),
        ((300,), "No checkpoint from before step 281 is on disk"),
    ],
)
def test_a_collapse_names_the_checkpoint_to_go_back_to(saved_steps, words):
    checkpoints = tuple(Checkpoint(step, Path(f"checkpoint-{step}")) for step in saved_steps)
    metrics = {**BASE, **spoiled("reward", LATE, 0.1)}
    assert words in advice_on(Kind.REWARD_COLLAPSE, metrics, checkpoints=checkpoints)


@pytest.mark.parametrize(("cause", "is_advised"), [(Cause.GPU_OOM, False), (Cause.NCCL, True)])
def test_a_longer_cap_is_not_advised_after_running_out_of_memory(cause, is_advised):
    metrics = {"completions/clipped_ratio": ONE}
    advice = advice_on(Kind.TRUNCATION_HIGH, metrics, ending=plain_ending(cause, ""))
    assert ("Raise " in advice) is is_advised


@pytest.mark.parametrize(
    ("entropy", "is_advised"),
    [
        pytest.param(stretches((1, 100), (0.01, 30), (1, 270)), True, id="a past note"),
        pytest.param(stretches((1, 100), (0.01, 200), (1, 100)), False, id="a past warning"),
    ],
)
def test_only_a_finding_that_still_matters_forbids_a_change(entropy, is_advised):
    advice = advice_on(Kind.REWARD_NOT_IMPROVING, {"reward": FLAT, "entropy": entropy})
    assert bool(re.search("learning.rate", advice)) is is_advised


def test_an_active_note_forbids_a_change():
    metrics = {"reward": T, "completions/mean_length": stretches((500, 100), (100, 300))}
    assert "Raise " not in advice_on(
        Kind.TRUNCATION_HIGH, {**metrics, "completions/clipped_ratio": 0.5 * ONE}
    )


@pytest.mark.parametrize(
    ("settings", "changes"),
    [
        ({"logging_steps": 1, "beta": 0.04}, "Lower learning_rate, or raise beta."),
        ({"logging_steps": 1}, "Lower learning_rate."),
    ],
)
def test_a_setting_that_the_trainer_lacks_is_not_advised(settings, changes):
    metrics = {**BASE, **spoiled("kl", LATE, 8)}
    assert advice_on(Kind.KL_BLOWUP, metrics, settings=settings).endswith(changes)


def test_a_change_is_advised_only_where_it_has_something_to_act_on():
    nan_loss = {**BASE, **spoiled("loss", LATE, np.nan)}
    assert "bf16" in advice_on(Kind.NON_FINITE, nan_loss, settings={"bf16": False})
    assert "bf16" not in advice_on(Kind.NON_FINITE, nan_loss, settings={"bf16": True})
    exploded = {**BASE, **spoiled("entropy", LATE, 4)}
    assert "epsilon_high" in advice_on(Kind.ENTROPY_EXPLOSION, {**exploded, "clip_ratio/region_mean": T})
    assert "epsilon_high" not in advice_on(
        Kind.ENTROPY_EXPLOSION, {**exploded, "clip_ratio/region_mean": ZERO}
    )
