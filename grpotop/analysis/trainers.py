"""What each trainer calls its metrics and settings.

Names are matched whole, never by substring: "clip" and "KL" each have three meanings. Within a role
the first name that a run has wins, and `*` stands for any text.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from grpotop.model import Role


class Knob(Enum):
    """A setting that advice may name."""

    LENGTH_CAP = auto()
    LEARNING_RATE = auto()
    KL_WEIGHT = auto()
    GROUP_SIZE = auto()
    REWARD_WEIGHTS = auto()
    TEMPERATURE = auto()
    UPPER_CLIP = auto()
    GRAD_CLIP = auto()
    LOSS_TYPE = auto()
    SAMPLER_CORRECTION = auto()
    SAMPLES = auto()


@dataclass(frozen=True)
class Trainer:
    name: str
    markers: str
    """A run that has any of these metrics is this trainer's."""
    roles: Mapping[Role, str]
    components: str = ""
    """Patterns whose `*` is a reward function's name."""
    knobs: Mapping[Knob, str] = field(default_factory=dict)


PLAIN_KNOBS = {
    Knob.LENGTH_CAP: "the length cap",
    Knob.LEARNING_RATE: "the learning rate",
    Knob.KL_WEIGHT: "the KL coefficient",
    Knob.GROUP_SIZE: "the group size",
    Knob.REWARD_WEIGHTS: "the reward weights",
    Knob.TEMPERATURE: "the temperature",
    Knob.UPPER_CLIP: "the upper clip bound",
    Knob.GRAD_CLIP: "the gradient clipping limit",
    Knob.LOSS_TYPE: "a loss that is not averaged per sequence",
    Knob.SAMPLER_CORRECTION: "importance-sampling correction",
    Knob.SAMPLES: "the trainer's option to dump samples",
}

TRL = Trainer(
    name="TRL",
    markers="",
    components="rewards/*/mean rewards/*",
    roles={
        Role.REWARD: "reward objective/scores reward/mean mean_reward reward_mean",
        Role.EVAL_REWARD: "eval_reward eval_*_reward",
        Role.REWARD_STD: "reward_std reward_group_std",
        Role.ZERO_STD: "frac_reward_zero_std frac_zero_std_groups",
        Role.LENGTH: "completions/mean_length completion_length",
        Role.LENGTH_MIN: "completions/min_length",
        Role.LENGTH_MAX: "completions/max_length",
        Role.TERMINATED: "completions/mean_terminated_length",
        Role.TERMINATED_MIN: "completions/min_terminated_length",
        Role.TERMINATED_MAX: "completions/max_terminated_length",
        Role.TRUNCATION: "completions/clipped_ratio",
        Role.CLIP: "clip_ratio/region_mean clip_ratio cispo_clip_ratio policy/clipfrac_avg",
        Role.CLIP_LOW: "clip_ratio/low_mean",
        Role.CLIP_HIGH: "clip_ratio/high_mean",
        Role.KL: "kl objective/kl",
        Role.ENTROPY: "entropy policy/entropy_avg",
        Role.GRAD_NORM: "grad_norm",
        Role.LOSS: "loss loss/policy_avg",
        Role.LEARNING_RATE: "learning_rate lr",
        Role.LOGP_GAP: "sampling/sampling_logp_difference/mean",
        Role.SAMPLING_RATIO: "sampling/importance_sampling_ratio/mean",
        Role.STEP_TIME: "step_time perf/step_s",
        Role.TOKENS: "num_tokens total_tokens",
    },
    knobs={
        Knob.LENGTH_CAP: "max_completion_length",
        Knob.LEARNING_RATE: "learning_rate",
        Knob.KL_WEIGHT: "beta",
        Knob.GROUP_SIZE: "num_generations",
        Knob.REWARD_WEIGHTS: "reward_weights",
        Knob.TEMPERATURE: "temperature",
        Knob.UPPER_CLIP: "epsilon_high",
        Knob.GRAD_CLIP: "max_grad_norm",
        Knob.LOSS_TYPE: 'loss_type="dr_grpo"',
        Knob.SAMPLER_CORRECTION: "vllm_importance_sampling_correction",
        Knob.SAMPLES: "log_completions=True",
    },
)
SWIFT = Trainer(
    name="ms-swift",
    markers="train_speed(s/it) train_speed(iter/s) memory(GiB)",
    components=TRL.components,
    roles={
        Role.TRUNCATION: "completions/clipped_ratio response_clip_ratio",
        Role.ENTROPY: "entropy/mean",
        Role.SAMPLER_KL: "rollout_correction/kl",
        Role.STEP_TIME: "train_speed(s/it)",
    },
    knobs={
        **TRL.knobs,
        Knob.LOSS_TYPE: "--loss_type dr_grpo",
        Knob.SAMPLER_CORRECTION: "--rollout_importance_sampling_mode",
        Knob.SAMPLES: "--log_completions true",
    },
)
VERL = Trainer(
    name="verl",
    markers="critic/score/mean actor/pg_loss response_length/mean val-core/*",
    components="gdpo/*/mean",
    roles={
        Role.REWARD: "critic/score/mean critic/rewards/mean",
        Role.EVAL_REWARD: "val-core/*/reward/mean@* val-core/*/acc/mean@* val/test_score/* test_score/*",
        Role.LENGTH: "response_length/mean",
        Role.LENGTH_MIN: "response_length/min",
        Role.LENGTH_MAX: "response_length/max",
        Role.TRUNCATION: "response_length/clip_ratio",
        Role.CLIP: "actor/pg_clipfrac",
        Role.KL: "actor/kl_loss actor/reward_kl_penalty critic/kl",
        Role.ENTROPY: "actor/entropy actor/entropy_loss",
        Role.GRAD_NORM: "actor/grad_norm",
        Role.LOSS: "actor/pg_loss actor/loss",
        Role.LEARNING_RATE: "actor/lr",
        Role.PROB_GAP: "training/rollout_probs_diff_mean",
        Role.SAMPLER_KL: "rollout_corr/kl rollout_corr/k3_kl",
        Role.SAMPLING_RATIO: "rollout_corr/rollout_is_mean",
        Role.STEP_TIME: "timing_s/step perf/time_per_step",
        Role.TOKENS: "perf/total_num_tokens",
    },
    knobs={
        Knob.LENGTH_CAP: "data.max_response_length",
        Knob.LEARNING_RATE: "actor_rollout_ref.actor.optim.lr",
        Knob.KL_WEIGHT: "actor_rollout_ref.actor.kl_loss_coef",
        Knob.GROUP_SIZE: "actor_rollout_ref.rollout.n",
        Knob.TEMPERATURE: "actor_rollout_ref.rollout.temperature",
        Knob.UPPER_CLIP: "actor_rollout_ref.actor.clip_ratio_high",
        Knob.GRAD_CLIP: "actor_rollout_ref.actor.grad_clip",
        Knob.LOSS_TYPE: "actor_rollout_ref.actor.loss_agg_mode=token-mean",
        Knob.SAMPLER_CORRECTION: "algorithm.rollout_correction",
        Knob.SAMPLES: "trainer.rollout_data_dir",
    },
)
EASY_R1 = Trainer(
    name="EasyR1",
    markers="reward/overall actor/pg_clipfrac_higher",
    components="reward/*",
    roles={
        Role.REWARD: "reward/overall critic/score/mean",
        Role.EVAL_REWARD: "val/reward_score",
        Role.CLIP: "actor/pg_clipfrac_higher",  # Despite its name, it counts both sides.
        Role.KL: "actor/kl_loss actor/kl_penalty",
    },
    knobs={
        Knob.LENGTH_CAP: "data.max_response_length",
        Knob.LEARNING_RATE: "worker.actor.optim.lr",
        Knob.KL_WEIGHT: "algorithm.kl_coef",
        Knob.GROUP_SIZE: "worker.rollout.n",
        Knob.TEMPERATURE: "worker.rollout.temperature",
    },
)
OPENRLHF = Trainer(
    name="OpenRLHF",
    markers="ppo_clip_ratio actor_lr actor_grad_norm group_reward_std rollout/reward_mean",
    roles={
        Role.REWARD: "rollout/reward_mean reward",
        Role.EVAL_REWARD: "eval_*_pass1",
        Role.REWARD_STD: "group_reward_std rollout/reward_std",
        Role.LENGTH: "rollout/response_length_mean response_length",
        Role.TRUNCATION: "rollout/truncated_rate response_clip_ratio",
        Role.CLIP: "ppo_clip_ratio",
        Role.ENTROPY: "entropy_loss",
        Role.GRAD_NORM: "actor_grad_norm",
        Role.LOSS: "policy_loss",
        Role.LEARNING_RATE: "actor_lr",
        Role.SAMPLER_KL: "vllm_kl",
        Role.STEP_TIME: "timing/step_total",
    },
)
NEMO_RL = Trainer(
    name="NeMo-RL",
    markers="mean_gen_tokens_per_sample gen_kl_error",
    roles={
        Role.EVAL_REWARD: "validation/accuracy",
        Role.LENGTH: "mean_gen_tokens_per_sample",
        Role.LENGTH_MAX: "max_gen_tokens_per_sample",
        Role.TRUNCATION: "truncation_rate",
        Role.KL: "kl_penalty",
        Role.ENTROPY: "approx_entropy",
        Role.SAMPLER_KL: "gen_kl_error",
        Role.STEP_TIME: "timing/train/total_step_time",
        Role.TOKENS: "total_num_tokens",
    },
)
SLIME = Trainer(
    name="slime",
    markers="rollout/raw_reward rollout/response_len/mean",
    roles={
        Role.REWARD: "rollout/raw_reward",  # `rollout/rewards` is normalised, and stays near 0.
        Role.EVAL_REWARD: "eval/*",
        Role.LENGTH: "rollout/response_len/mean rollout/response_lengths",
        Role.LENGTH_MIN: "rollout/response_len/min",
        Role.LENGTH_MAX: "rollout/response_len/max",
        Role.TRUNCATION: "rollout/truncated_ratio rollout/truncated",
        Role.CLIP: "train/pg_clipfrac",
        Role.KL: "train/kl_loss",
        Role.ENTROPY: "train/entropy_loss",
        Role.LOSS: "train/loss train/pg_loss",
        Role.LEARNING_RATE: "train/lr-pg_0",
        Role.LOGP_GAP: "train/train_rollout_logprob_abs_diff",
        Role.STEP_TIME: "perf/step_time",
    },
    knobs={
        Knob.LENGTH_CAP: "--rollout-max-response-len",
        Knob.LEARNING_RATE: "--lr",
        Knob.KL_WEIGHT: "--kl-loss-coef",
        Knob.GROUP_SIZE: "--n-samples-per-prompt",
        Knob.TEMPERATURE: "--rollout-temperature",
        Knob.UPPER_CLIP: "--eps-clip-high",
    },
)
SKY_RL = Trainer(
    name="SkyRL",
    markers="reward/avg_raw_reward",
    components="environment/*",
    roles={
        Role.REWARD: "reward/avg_raw_reward",
        Role.EVAL_REWARD: "eval/all/avg_score",
        Role.LENGTH: "generate/avg_num_tokens",
        Role.LENGTH_MIN: "generate/min_num_tokens",
        Role.LENGTH_MAX: "generate/max_num_tokens",
        Role.CLIP: "policy/loss_metrics/clip_ratio",
        Role.KL: "policy/policy_kl loss/avg_kl",
        Role.ENTROPY: "policy/policy_entropy",
        Role.GRAD_NORM: "policy/grad_norm",
        Role.LOSS: "policy/final_loss policy/policy_loss",
        Role.LEARNING_RATE: "policy/policy_lr",
        Role.LOGP_GAP: "policy/rollout_train_logprobs_abs_diff_mean",
        Role.STEP_TIME: "timing/step",
    },
)
PRIME_RL = Trainer(
    name="prime-rl",
    markers="train/agg/all/*/reward/mean mismatch_kl/all/mean",
    components="train/agg/all/*/rewards/*/mean",
    roles={
        Role.REWARD: "train/agg/all/*/reward/mean",
        Role.EVAL_REWARD: "eval/*/avg@*",
        Role.LENGTH: "train/agg/all/*/num_output_tokens/mean",
        Role.LENGTH_MIN: "train/agg/all/*/num_output_tokens/min",
        Role.LENGTH_MAX: "train/agg/all/*/num_output_tokens/max",
        Role.TRUNCATION: "train/agg/all/*/is_truncated/mean",
        Role.CLIP: "is_masked/mean is_masked",
        Role.ENTROPY: "entropy/all/mean",
        Role.GRAD_NORM: "optim/grad_norm",
        Role.LOSS: "loss/mean",
        Role.LEARNING_RATE: "optim/lr",
        Role.SAMPLER_KL: "mismatch_kl/all/mean",
        Role.STEP_TIME: "time/step",
        Role.TOKENS: "progress/total_tokens",
    },
)
AREAL = Trainer(
    name="AReaL",
    markers="ppo_actor/task_reward/avg",
    roles={
        Role.REWARD: "ppo_actor/task_reward/avg rollout/reward",
        Role.EVAL_REWARD: "eval-rollout/reward",
        Role.LENGTH: "ppo_actor/seq_len/avg",  # With the prompt: AReaL logs no completion length.
        Role.TRUNCATION: "ppo_actor/no_eos_ratios/avg",
        Role.CLIP: "ppo_actor/update/clip_ratio/avg",
        Role.ENTROPY: "ppo_actor/update/entropy/avg",
        Role.GRAD_NORM: "ppo_actor/update/grad_norm",
        Role.LOSS: "ppo_actor/update/actor_loss/avg",
        Role.LEARNING_RATE: "ppo_actor/update/lr",
        Role.SAMPLER_KL: "ppo_actor/update/behave_approx_kl/avg",
        Role.TOKENS: "ppo_actor/n_tokens",
    },
)
TINKER = Trainer(
    name="tinker",
    markers="env/all/reward/total progress/done_frac",
    components="env/all/format env/all/correct",
    roles={
        Role.REWARD: "env/all/reward/total reward/total",
        Role.EVAL_REWARD: "test/env/all/reward/total",
        Role.LENGTH: "env/all/ac_tokens_per_turn",
        Role.KL: "kl_policy_base",
        Role.ENTROPY: "optim/entropy",
        Role.LEARNING_RATE: "optim/lr",
        Role.SAMPLER_KL: "optim/kl_sample_train_v1",
        Role.STEP_TIME: "time/total",
        Role.TOKENS: "env/all/total_ac_tokens",
    },
    knobs={
        Knob.LENGTH_CAP: "max_tokens",
        Knob.LEARNING_RATE: "learning_rate",
        Knob.KL_WEIGHT: "kl_penalty_coef",
        Knob.GROUP_SIZE: "group_size",
    },
)

# A fork stands before the trainer whose markers it shares. TRL takes the runs that are left.
TRAINERS = (SWIFT, EASY_R1, VERL, OPENRLHF, NEMO_RL, SLIME, SKY_RL, PRIME_RL, AREAL, TINKER, TRL)
# Names that fit a component's pattern: spreads, totals, and the scores of preference trainers.
NOT_COMPONENTS = frozenset(
    {"std", "group_std", "min", "max", "mean", "overall", "chosen", "rejected", "margins", "accuracies"}
)


def knob_name(trainer: str, knob: Knob) -> str:
    """The trainer's own name for a setting, or plain words where we do not know it."""
    return next(known for known in TRAINERS if known.name == trainer).knobs.get(knob, PLAIN_KNOBS[knob])
