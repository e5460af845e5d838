"""Advice comes from the cause, in the trainer's own settings. A symptom alone gets no advice on tuning."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from grpotop.analysis.health import examine
from grpotop.jobs.endings.wording import plain_ending
from grpotop.model.ending import Cause
from grpotop.model.finding import Kind
from grpotop.model.run import Checkpoint
from tests.analysis.health.synthetic import BASE, EXAMPLES, FLAT, LATE, ONE, T, spoiled, verl
from tests.support import run_of

COLLAPSED = {**BASE, **spoiled("reward", LATE, 0.1)}


def only_diagnosis(metrics, settings=None, **facts):
    [diagnosis] = examine(replace(run_of(metrics, settings=settings), **facts)).diagnoses
    return diagnosis


def advice_on(kind, metrics, settings=None, **facts):
    findings = examine(replace(run_of(metrics, settings=settings), **facts)).findings
    [advice] = [finding.advice for finding in findings if finding.kind is kind]
    return advice


@pytest.mark.parametrize("kind", EXAMPLES)
def test_a_symptom_never_advises_tuning(kind):
    health = examine(run_of({**BASE, **EXAMPLES[kind].failing}))
    for finding in health.findings:
        assert not re.search(r"(?i)\b(raise|lower) (learning_rate|beta|temperature|max_)", finding.advice)


def test_a_symptom_that_a_cause_explains_gives_no_advice():
    diagnosis = only_diagnosis({"critic/score/mean": [0] * 5, "response_length/clip_ratio": [1] * 5})
    assert "Raise data.max_response_length" in diagnosis.advice
    assert [(finding.kind, finding.advice) for finding in diagnosis.findings] == [(Kind.TRUNCATION_HIGH, "")]


def test_an_unexplained_symptom_says_what_would_show_its_cause():
    advice = advice_on(Kind.REWARD_NOT_IMPROVING, {"reward": FLAT, "frac_reward_zero_std": 0 * ONE})
    assert "The logs do not show the cause." in advice
    assert "log_completions=True" in advice
    assert "the KL from the reference model" in advice


def test_what_is_logged_already_is_not_asked_for():
    advice = advice_on(Kind.REWARD_COLLAPSE, COLLAPSED)
    assert "The logs do not show the cause." in advice
    assert "KL" not in advice
    assert "log-probabilities" not in advice


@pytest.mark.parametrize("is_masked", [True, False])
def test_ms_swift_masks_cut_off_answers_by_its_own_option(is_masked):
    metrics = {"train_speed(s/it)": ONE, "reward": FLAT, "completions/clipped_ratio": ONE}
    settings = {"overlong_filter": is_masked, "mask_truncated_completions": not is_masked}
    evidence = " ".join(only_diagnosis(metrics, settings).evidence)
    assert ("overlong_filter is on, so those answers give no gradient" in evidence) is is_masked


def test_a_correction_that_must_be_on_already_is_not_advised():
    gap = 0.5 * ONE
    assert "Until then" not in only_diagnosis({"rollout/reward_mean": FLAT, "vllm_kl": gap}).advice
    assert "rollout_is=token" in only_diagnosis(verl(rollout_corr__kl=gap)).advice


def test_a_longer_cap_is_not_advised_for_answers_that_were_cut_off_in_a_collapse():
    fallen = {**spoiled("reward", T > 0.3, 0), **spoiled("completions/clipped_ratio", T > 0.3, 1)}
    health = examine(run_of({**BASE, **fallen, "completions/max_length": 300 * ONE}))
    assert Kind.TRUNCATION_HIGH in {finding.kind for finding in health.findings}
    assert not any("max_completion_length" in concern.advice for concern in health.concerns)


@pytest.mark.parametrize(("cause", "is_advised"), [(Cause.GPU_OOM, False), (Cause.NCCL, True)])
def test_a_longer_cap_is_not_advised_after_running_out_of_memory(cause, is_advised):
    diagnosis = only_diagnosis({"completions/clipped_ratio": ONE}, ending=plain_ending(cause, ""))
    assert ("Raise " in diagnosis.advice) is is_advised


@pytest.mark.parametrize(
    ("saved_steps", "words"),
    [
        ((), "If you have a checkpoint from before step 281, go back to it."),
        ((100, 200, 300), "Resume from checkpoint-200, the last checkpoint before step 281."),
        ((300,), "No checkpoint from before step 281 is on disk"),
    ],
)
def test_a_collapse_names_the_checkpoint_to_go_back_to(saved_steps, words):
    checkpoints = tuple(Checkpoint(step, Path(f"checkpoint-{step}")) for step in saved_steps)
    assert words in advice_on(Kind.REWARD_COLLAPSE, COLLAPSED, checkpoints=checkpoints)


def test_a_run_that_has_saved_nothing_yet_is_not_told_to_resume():
    advice = advice_on(Kind.REWARD_COLLAPSE, COLLAPSED, {"save_steps": 500}, checkpoints=())
    assert "No checkpoint was due before step 281" in advice
