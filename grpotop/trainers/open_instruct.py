"""Ai2's open-instruct."""

from grpotop.model.terms import Role
from grpotop.trainers.record import CheckpointFiles, Knob, Phase, Topic, Trainer

OPEN_INSTRUCT = Trainer(
    name="open-instruct",
    markers=("val/sequence_lengths", "objective/kl2_avg", "objective/verifiable_reward"),
    roles={
        Role.REWARD: ("scores", "objective/verifiable_reward"),
        Role.EVAL_REWARD: ("eval/scores",),
        Role.ADVANTAGE_MIN: ("val/advantages_min",),
        Role.ADVANTAGE_MAX: ("val/advantages_max",),
        Role.LENGTH: ("val/sequence_lengths",),
        Role.LENGTH_MIN: ("val/sequence_lengths_min",),
        Role.LENGTH_MAX: ("val/sequence_lengths_max",),
        Role.CLIP: ("policy/clipfrac_avg",),
        Role.KL: ("objective/kl2_avg",),
        Role.ENTROPY: ("policy/entropy_avg",),
        Role.GRAD_NORM: ("optim/grad_norm",),
        Role.LOSS: ("loss/total_avg", "loss/policy_avg"),
        Role.LOGP_GAP: ("debug/vllm_vs_local_logprob_diff_mean",),
        Role.STEP_TIME: ("time/total",),
        Role.TOKENS: ("val/num_total_tokens",),
    },
    knobs={
        Knob.LENGTH_CAP: "--response_length",
        Knob.LEARNING_RATE: "--learning_rate",
        Knob.KL_WEIGHT: "--beta",
        Knob.GROUP_SIZE: "--num_samples_per_prompt_rollout",
        Knob.TEMPERATURE: "--temperature",
        Knob.STEP_LIMIT: "--num_training_steps",
        Knob.SAVE_INTERVAL: "--save_freq",
        Knob.SAMPLER_MEMORY: "--vllm_gpu_memory_utilization",
    },
    related={Role.TRUNCATION: ("val/stop_rate",)},
    timers={
        Phase.GENERATION: ("time/trainer_waiting_for_data",),
        Phase.UPDATE: ("time/training",),
        Phase.SAVING: ("time/saving",),
    },
    topics={Topic.TIME: ("time/*",)},
    counters=("episode",),
    # In open-instruct, `val/` stands for values measured during training, not for validation.
    not_evaluation=(
        "val/sequence_lengths*",
        "val/stop_rate",
        "val/advantages_*",
        "val/rho_*",
        "val/num_step_tokens",
        "val/num_total_tokens",
        "val/total_reward_groups",
        "val/actor_tokens_per_second",
    ),
    step_keys=("training_step",),  # Its `global_step` counts episodes.
    settings=(
        "response_length",
        "num_samples_per_prompt_rollout",
        "clip_higher",
        "num_training_steps",
        "save_freq",
    ),
    checkpoints=CheckpointFiles(
        name=r"step_(\d{1,15})",
        name_is_common=True,
        output_suffix="_checkpoints",
        done_marker=".checkpoint_complete",
    ),
    packages=("open_instruct",),
)
