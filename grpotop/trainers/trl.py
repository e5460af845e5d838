"""TRL. Scripts that are built on it, and Unsloth's, log as it does."""

from grpotop.model.terms import Role
from grpotop.trainers import hugging_face
from grpotop.trainers.record import (
    CheckpointFiles,
    ConsoleSyntax,
    Files,
    Knob,
    Phase,
    SampleFiles,
    Topic,
    Trainer,
)

_ABOUT_MODEL_AND_DATA = (
    f"{hugging_face.MODEL_SETTINGS} {hugging_face.ADAPTER_SETTINGS} model_name_or_path "
    "model_name dataset_name"
)

TRL = Trainer(
    name="TRL",
    markers="""
        completions/mean_length frac_reward_zero_std clip_ratio/region_mean objective/scores
        completion_length+reward_std reward_std+epoch rewards/*+reward_std rewards/chosen
        sampling/sampling_logp_difference/mean
        eval_completions/mean_length eval_completion_length+eval_reward_std
    """,
    ambiguous="clip_ratio",
    components="rewards/*/mean rewards/* self_distillation/rewards/*",
    roles={
        Role.REWARD: "reward objective/scores reward/mean mean_reward reward_mean "
        "self_distillation/reward_mean",
        Role.EVAL_REWARD: "eval_reward eval_*_reward",
        Role.REWARD_STD: "reward_std reward_group_std self_distillation/group_reward_std_mean",
        Role.REWARD_MIN: "self_distillation/reward_min",
        Role.REWARD_MAX: "self_distillation/reward_max",
        Role.ZERO_STD: "frac_reward_zero_std frac_zero_std_groups self_distillation/flat_group_fraction",
        Role.LENGTH: "completions/mean_length completion_length",
        Role.LENGTH_MIN: "completions/min_length",
        Role.LENGTH_MAX: "completions/max_length",
        Role.TERMINATED: "completions/mean_terminated_length",
        Role.TERMINATED_MIN: "completions/min_terminated_length",
        Role.TERMINATED_MAX: "completions/max_terminated_length",
        Role.TRUNCATION: "completions/clipped_ratio",
        Role.DUPLICATES: "completions/duplicate_frac",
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
        **hugging_face.KNOBS,
        Knob.LENGTH_CAP: "max_completion_length",
        Knob.KL_WEIGHT: "beta",
        Knob.GROUP_SIZE: "num_generations",
        Knob.REWARD_WEIGHTS: "reward_weights",
        Knob.TEMPERATURE: "temperature",
        Knob.UPPER_CLIP: "epsilon_high",
        Knob.LOSS_TYPE: 'loss_type="dr_grpo"',
        Knob.SAMPLER_CORRECTION: "vllm_importance_sampling_correction",
        Knob.RATIO_MODE: 'vllm_importance_sampling_mode="token_truncate"',
        Knob.MASK_TRUNCATED: "mask_truncated_completions",
        Knob.SAMPLES: "log_completions=True",
        Knob.SAMPLER_MEMORY: "vllm_gpu_memory_utilization",
    },
    related={Role.CLIP: "clip_ratio/* sampling/frac_modified_importance_sampling_ratio vespo/phi_seq_mean"},
    timers={
        Phase.GENERATION: "perf/rollout_wait_s",
        Phase.UPDATE: "perf/fwd_bwd_s perf/optimizer_s",
        Phase.WEIGHT_SYNC: "perf/weight_sync_s",
        Phase.VALIDATION: "eval_runtime eval_*_runtime",
    },
    topics={
        Topic.STALENESS: "sample/staleness_* sample/dropped_stale_count",
        Topic.TURNS: "tools/* rollout/turns_*",
        Topic.TIME: "perf/*_s",
    },
    counters="epoch total_flos",
    not_metrics="profiling/*",
    # In its PPO, `val/` is for the value function.
    not_evaluation="val/clipfrac_avg val/ratio val/ratio_var val/num_eos_tokens",
    summed_kl="objective/kl",
    per_sequence_losses="grpo",
    batch_spread_settings={"scale_rewards": "batch", "multi_objective_aggregation": "normalize_then_sum"},
    penalised_spread_setting="normalize_advantages",  # RLOO's.
    knobs_for=hugging_face.knobs_for,
    on_by_default=(Knob.GRADIENT_CHECKPOINTING,),
    kl_needs_weight=True,
    obvious_prefix="completions/",
    step_keys="train/global_step",
    settings=f"""
        {hugging_face.SETTINGS} {_ABOUT_MODEL_AND_DATA}
        beta epsilon epsilon_high delta loss_type scale_rewards reward_weights num_generations
        num_iterations steps_per_generation generation_batch_size max_prompt_length max_completion_length
        mask_truncated_completions temperature top_p top_k min_p repetition_penalty entropy_coef
        importance_sampling_level multi_objective_aggregation sync_ref_model log_completions use_vllm
        vllm_mode vllm_importance_sampling_correction vllm_importance_sampling_mode
    """,
    occasional_settings=f"{_ABOUT_MODEL_AND_DATA} train_batch_size max_steps optim lr_scheduler_type "
    "save_strategy",
    programs="trl llamafactory",
    # The first form is Unsloth's.
    console=ConsoleSyntax(step_limit=r"Total (?:(?<=\| Total )|optimization )steps ?[=:] ?(\d[\d,]{0,12})"),
    files=Files(metrics="trainer_log.jsonl"),
    checkpoints=CheckpointFiles(name=r"checkpoint-(\d{1,15})"),
    samples=SampleFiles(
        parquet="completions/completions_*.parquet",
        wandb_tables="completions_*.table.json",
        prompt="prompt",
        completion="completion",
        advantage="advantage",
        caveat='RLOO and the asynchronous trainer write them only to a tracker, so add report_to="wandb".',
    ),
    packages="trl unsloth",
)
