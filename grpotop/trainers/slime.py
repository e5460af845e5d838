"""slime, which counts rollouts and updates apart. Its runs are drawn by rollout."""

from grpotop.model.terms import Role
from grpotop.trainers.record import (
    CheckpointFiles,
    ConsoleSyntax,
    Counts,
    DictLabel,
    Knob,
    Phase,
    Topic,
    Trainer,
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
        Role.REPETITION: "rollout/repetition_frac",
        Role.CLIP: "train/pg_clipfrac",
        Role.KL: "train/kl_loss",
        Role.ENTROPY: "train/entropy_loss",
        Role.LOSS: "train/loss train/pg_loss",
        Role.LEARNING_RATE: "train/lr-pg_0",
        Role.LOGP_GAP: "train/train_rollout_logprob_abs_diff",
        Role.STEP_TIME: "perf/step_time perf/total_train_time",
    },
    knobs={
        Knob.LENGTH_CAP: "--rollout-max-response-len",
        Knob.LEARNING_RATE: "--lr",
        Knob.KL_WEIGHT: "--kl-loss-coef",
        Knob.GROUP_SIZE: "--n-samples-per-prompt",
        Knob.TEMPERATURE: "--rollout-temperature",
        Knob.UPPER_CLIP: "--eps-clip-high",
        Knob.PROMPTS: "--rollout-batch-size",
        Knob.GRAD_CLIP: "--clip-grad",
        Knob.LOSS_TYPE: "--calculate-per-token-loss",
        Knob.SAMPLER_CORRECTION: "--use-tis",
        Knob.STEP_LIMIT: "--num-rollout",
        Knob.SAVE_INTERVAL: "--save-interval",
        Knob.MICRO_BATCH: "--max-tokens-per-gpu",
        Knob.GRADIENT_CHECKPOINTING: "--recompute-granularity full",
        Knob.SAMPLER_MEMORY: "--sglang-mem-fraction-static",
        Knob.RESUME: "--load",
        Knob.SEED: "--seed --rollout-seed",
        Knob.CHECKPOINT_FOLDER: "--save",
    },
    flat_group_counts="rollout/zero_std/count_*",
    related={Role.CLIP: "train/tis_clipfrac"},
    timers={
        Phase.GENERATION: "perf/rollout_time",
        Phase.LOG_PROBS: "perf/log_probs_time perf/ref_log_probs_time",
        Phase.UPDATE: "perf/actor_train_time",
        Phase.WEIGHT_SYNC: "perf/update_weights_time",
        Phase.SAVING: "perf/save_model_time",
    },
    topics={Topic.TIME: "perf/*_time"},
    settings="""
        lr kl_loss_coef use_kl_loss entropy_coef eps_clip eps_clip_high clip_grad advantage_estimator use_tis
        calculate_per_token_loss n_samples_per_prompt rollout_batch_size global_batch_size num_rollout
        rollout_max_response_len rollout_temperature save_interval eval_interval
        rollout_seed save hf_checkpoint prompt_data
    """,
    step_keys="rollout/step",
    not_metrics="train/step eval/step",
    update_section="train/",
    console=ConsoleSyntax(
        dict_labels=(
            DictLabel(r"(?:^|\s)rollout (\d{1,15}): ", Counts.ROLLOUTS, distinctive=False),
            DictLabel(r"(?:^|\s)step (\d{1,15}): ", Counts.UPDATES, distinctive=False),
            DictLabel(r"(?:^|\s)(?:perf|eval|passrate) (\d{1,15}): ", distinctive=False),
        ),
        settings_start="-- arguments --",
    ),
    checkpoints=CheckpointFiles(name=r"iter_(\d{1,15})", latest_note="latest_checkpointed_iteration.txt"),
    packages="slime miles",
)
