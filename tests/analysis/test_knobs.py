"""Advice names only settings that would do something."""

import pytest

from grpotop.analysis.job_findings import advice_for_ending
from grpotop.analysis.knobs import name_of
from grpotop.jobs.endings.wording import plain_ending
from grpotop.model.ending import Cause
from grpotop.model.health import Health
from grpotop.trainers.record import Knob
from tests.support import run_of

ACTOR = "actor_rollout_ref.actor"
VERL, TRL = {"critic/score/mean": [1]}, {"completions/mean_length": [1]}


@pytest.mark.parametrize(
    ("knob", "settings", "name"),
    [
        (Knob.GRAD_CLIP, {}, "optim.clip_grad"),
        (Knob.GRAD_CLIP, {f"{ACTOR}.grad_clip": 1, f"{ACTOR}.optim.clip_grad": 1}, "optim.clip_grad"),
        (Knob.GRAD_CLIP, {f"{ACTOR}.grad_clip": 1}, "grad_clip"),
        (Knob.MICRO_BATCH, {f"{ACTOR}.use_dynamic_bsz": True}, "ppo_max_token_len_per_gpu"),
        (Knob.MICRO_BATCH, {f"{ACTOR}.use_dynamic_bsz": False}, "ppo_micro_batch_size_per_gpu"),
        (Knob.OFFLOAD, {f"{ACTOR}.strategy": "megatron"}, "megatron.optimizer_offload"),
        (Knob.OFFLOAD, {f"{ACTOR}.strategy": "fsdp2"}, "fsdp_config.optimizer_offload"),
    ],
)
def test_verls_names_follow_its_settings(knob, settings, name):
    assert name_of(run_of(VERL, settings=settings), knob) == f"{ACTOR}.{name}"


@pytest.mark.parametrize(
    ("metrics", "settings", "remedy"),
    [
        (TRL, {}, None),
        (VERL, {}, None),
        (TRL, {"activation_checkpointing": True}, None),
        (TRL, {"activation_checkpointing": False}, "activation_checkpointing."),
        (TRL, {"gradient_checkpointing": False}, "gradient_checkpointing."),
        ({"reward": [1]}, {}, "gradient checkpointing."),
    ],
)
def test_gradient_checkpointing_is_advised_only_where_it_may_be_off(metrics, settings, remedy):
    advice = advice_for_ending(plain_ending(Cause.GPU_OOM, ""), run_of(metrics, settings=settings), Health())
    assert (advice.partition("turn on ")[2] or None) == remedy
