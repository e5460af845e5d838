"""verl."""

from grpotop.model.terms import Role, Settings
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

_OPTIMISER_LIMIT = "actor_rollout_ref.actor.optim.total_training_steps"
_GRAD_CLIP = "actor_rollout_ref.actor.optim.clip_grad"
_FORMER_GRAD_CLIP = "actor_rollout_ref.actor.grad_clip"  # Later versions accept it, and never read it.
_SAMPLES_PER_GPU = "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu"
_TOKENS_PER_GPU = "actor_rollout_ref.actor.ppo_max_token_len_per_gpu"


def _step_limit(settings: Settings) -> int | None:
    """Compute the number of training steps from the optimiser's limit, which counts updates."""
    updates = settings.get(_OPTIMISER_LIMIT)
    if not isinstance(updates, int) or updates <= 0:
        return None
    mode = settings.get("trainer.v1.trainer_mode") if settings.get("trainer.use_v1") else None
    updates_per_step = settings.get(f"trainer.v1.{mode}.parameter_sync_step")
    if isinstance(updates_per_step, int) and updates_per_step > 0:
        return updates // updates_per_step
    return updates


def _knobs_for(settings: Settings) -> dict[Knob, str]:
    """Return the names of the knobs that depend on the run's own settings, such as its training engine."""
    knobs = {}
    has_dynamic_batches = settings.get("actor_rollout_ref.actor.use_dynamic_bsz")
    if has_dynamic_batches:
        knobs[Knob.MICRO_BATCH] = _TOKENS_PER_GPU
    elif has_dynamic_batches is None:
        knobs[Knob.MICRO_BATCH] = f"{_SAMPLES_PER_GPU} (with use_dynamic_bsz, {_TOKENS_PER_GPU})"
    if settings.get("actor_rollout_ref.actor.strategy") == "megatron":
        knobs[Knob.OFFLOAD] = "actor_rollout_ref.actor.megatron.optimizer_offload"
    if _FORMER_GRAD_CLIP in settings and _GRAD_CLIP not in settings:
        knobs[Knob.GRAD_CLIP] = _FORMER_GRAD_CLIP
    return knobs


VERL = Trainer(
    name="verl",
    markers=(
        "critic/score/mean",
        "critic/rewards/mean",
        "actor/pg_loss",
        "response_length/mean",
        "val-core/*",
    ),
    components=("gdpo/*/mean",),
    roles={
        Role.REWARD: ("critic/score/mean", "critic/rewards/mean"),
        Role.EVAL_REWARD: (
            "val-core/*/reward/mean@*",
            "val-core/*/acc/mean@*",
            "val/test_score/*",
            "test_score/*",
            "val/*/reward/mean",
        ),
        Role.REWARD_MIN: ("critic/score/min", "critic/rewards/min"),
        Role.REWARD_MAX: ("critic/score/max", "critic/rewards/max"),
        Role.ADVANTAGE_MIN: ("critic/advantages/min",),
        Role.ADVANTAGE_MAX: ("critic/advantages/max",),
        Role.LENGTH: ("response_length/mean",),
        Role.LENGTH_MIN: ("response_length/min",),
        Role.LENGTH_MAX: ("response_length/max",),
        Role.TRUNCATION: ("response_length/clip_ratio",),
        Role.PROMPT_LENGTH_MAX: ("prompt_length/max",),
        Role.PROMPT_TRUNCATION: ("prompt_length/clip_ratio",),
        Role.CLIP: ("actor/pg_clipfrac",),
        Role.KL: ("actor/kl_loss", "actor/reward_kl_penalty", "critic/kl"),
        Role.ENTROPY: ("actor/entropy", "actor/entropy_loss"),
        Role.GRAD_NORM: ("actor/grad_norm",),
        Role.LOSS: ("actor/pg_loss", "actor/loss"),
        Role.LEARNING_RATE: ("actor/lr",),
        Role.PROB_GAP: ("training/rollout_probs_diff_mean",),
        Role.SAMPLER_KL: ("rollout_corr/kl", "rollout_corr/k3_kl"),
        Role.SAMPLING_RATIO: ("rollout_corr/rollout_is_mean",),
        Role.STEP_TIME: ("timing_s/step", "perf/time_per_step"),
        Role.HOST_MEMORY: ("perf/cpu_memory_used_gb", "actor/perf/cpu_memory_used_gb"),
        Role.GPU_MEMORY: ("perf/max_memory_allocated_gb", "actor/perf/max_memory_allocated_gb"),
        Role.TOKENS: ("perf/total_num_tokens",),
    },
    knobs={
        Knob.LENGTH_CAP: "data.max_response_length",
        Knob.LEARNING_RATE: "actor_rollout_ref.actor.optim.lr",
        Knob.KL_WEIGHT: "actor_rollout_ref.actor.kl_loss_coef",
        Knob.GROUP_SIZE: "actor_rollout_ref.rollout.n",
        Knob.TEMPERATURE: "actor_rollout_ref.rollout.temperature",
        Knob.TOP_K: "actor_rollout_ref.rollout.top_k",
        Knob.TOP_P: "actor_rollout_ref.rollout.top_p",
        Knob.PROMPT_CAP: "data.max_prompt_length",
        Knob.EPOCHS: "trainer.total_epochs",
        Knob.DYNAMIC_SAMPLING: "algorithm.filter_groups.enable",
        Knob.GRAD_CLIP: _GRAD_CLIP,
        Knob.SAMPLER_CORRECTION: "algorithm.rollout_correction.rollout_is=token",
        Knob.SAMPLES: "trainer.rollout_data_dir",
        Knob.SAMPLE_FOLDER: "trainer.rollout_data_dir",
        Knob.CHECKPOINT_FOLDER: "trainer.default_local_dir",
        Knob.SEED: "data.seed",
        Knob.STEP_LIMIT: "trainer.total_training_steps",  # It is unset by default.
        Knob.SAVE_INTERVAL: "trainer.save_freq",
        Knob.MICRO_BATCH: _SAMPLES_PER_GPU,
        Knob.GRADIENT_CHECKPOINTING: "actor_rollout_ref.model.enable_gradient_checkpointing",
        Knob.SAMPLER_MEMORY: "actor_rollout_ref.rollout.gpu_memory_utilization",
        Knob.OFFLOAD: "actor_rollout_ref.actor.fsdp_config.optimizer_offload",
        Knob.COLLECTIVE_TIMEOUT: "actor_rollout_ref.nccl_timeout",
        Knob.RESUME: "trainer.resume_mode=auto",
        Knob.KEPT_CHECKPOINTS: "trainer.max_actor_ckpt_to_keep",
    },
    knob_aliases={Knob.SEED: ("actor_rollout_ref.rollout.seed", "actor_rollout_ref.actor.data_loader_seed")},
    related={Role.CLIP: ("actor/pg_clipfrac_lower",)},
    timers={
        Phase.GENERATION: ("timing_s/gen", "timing_s/gen_max", "timing/gen"),
        Phase.REWARD: ("timing_s/reward",),
        Phase.LOG_PROBS: (
            "timing_s/old_log_prob",
            "timing_s/ref",
            "timing_s/RefPolicy",
            "timing_s/values",
            "timing/ref",
            "timing/values",
        ),
        Phase.ADVANTAGES: ("timing_s/adv", "timing/adv"),
        Phase.UPDATE: (
            "timing_s/update_actor",
            "timing_s/update_critic",
            "timing/update_actor",
            "timing/update_critic",
        ),
        Phase.WEIGHT_SYNC: ("timing_s/update_weights",),
        Phase.VALIDATION: ("timing_s/testing", "timing/testing"),
        Phase.SAVING: ("timing_s/save_checkpoint",),
    },
    topics={
        Topic.STALENESS: ("training/off_policy/*", "fully_async/*"),
        Topic.TURNS: ("num_turns/*", "tool_call_counts/*"),
        Topic.FAILURES: ("response/aborted_ratio",),
        Topic.TIME: ("timing_s/*",),
    },
    knobs_with={
        "actor/reward_kl_penalty": {Knob.KL_WEIGHT: "algorithm.kl_ctrl.kl_coef"},
        "critic/kl": {Knob.KL_WEIGHT: "algorithm.kl_ctrl.kl_coef"},
    },
    knobs_for=_knobs_for,
    implied_by={
        "rollout_corr/rollout_is_mean": Knob.SAMPLER_CORRECTION,
        "train/num_gen_batches": Knob.DYNAMIC_SAMPLING,
    },
    on_by_default=(Knob.GRADIENT_CHECKPOINTING,),
    step_limit=_step_limit,
    truncation_counts_ties=True,
    reports_success_on_crash=True,
    counters=("training/epoch",),
    step_keys=("training/global_step",),
    row_wrapper="data",
    settings=(
        "data.train_batch_size",
        "data.max_prompt_length",
        "data.max_response_length",
        "algorithm.adv_estimator",
        "algorithm.use_kl_in_reward",
        "algorithm.kl_ctrl.kl_coef",
        "actor_rollout_ref.actor.optim.lr",
        "actor_rollout_ref.actor.ppo_mini_batch_size",
        "actor_rollout_ref.actor.ppo_epochs",
        "actor_rollout_ref.actor.clip_ratio_low",
        "actor_rollout_ref.actor.clip_ratio_high",
        "actor_rollout_ref.actor.entropy_coeff",
        "actor_rollout_ref.actor.kl_loss_coef",
        "actor_rollout_ref.actor.use_kl_loss",
        "actor_rollout_ref.actor.loss_agg_mode",
        "actor_rollout_ref.rollout.n",
        "actor_rollout_ref.rollout.temperature",
        "trainer.total_epochs",
        "trainer.total_training_steps",
        "trainer.save_freq",
        "trainer.test_freq",
        "trainer.rollout_data_dir",
        "actor_rollout_ref.actor.optim.total_training_steps",
        "trainer.default_local_dir",
        "actor_rollout_ref.model.path",
        "actor_rollout_ref.model.lora_rank",
        "data.train_files",
        "data.val_files",
        "custom_reward_function.path",
        "custom_reward_function.name",
        "reward.custom_reward_function.path",
        "reward.custom_reward_function.name",
        "reward.reward_manager.name",
        "reward.reward_model.model_path",
        "reward_model.reward_manager",
        "actor_rollout_ref.actor.strategy",
        "actor_rollout_ref.actor.kl_loss_type",
        "actor_rollout_ref.actor.policy_loss.loss_mode",
        "algorithm.rollout_correction.rollout_is",
        "trainer.v1.trainer_mode",
        "data.seed",
        "actor_rollout_ref.rollout.seed",
        "actor_rollout_ref.actor.data_loader_seed",
    ),
    occasional_settings=(_OPTIMISER_LIMIT,),
    programs=("verl",),
    console=ConsoleSyntax(
        pairs_label=r"step:(\d{1,15}) - ",
        settings_start=r"\{'actor_rollout_ref': \{",
        step_limit=r"Total training steps ?[=:] ?(\d[\d,]{0,12})",
        batches_in_epoch=r"Size of train dataloader: (\d{1,12})",
        finished="Final validation metrics: ",
        sample_start=r"\[(?:prompt|response)\] ",
        sample_end=r"\[(?:ground_truth|score)\] ",
    ),
    files=Files(bulk_folder=r"global_step_?\d+"),
    checkpoints=CheckpointFiles(
        name=r"global_step_?(\d{1,15})",
        latest_note="latest_checkpointed_iteration.txt",
        remains=("data.pt", "transfer_queue"),
    ),
    samples=SampleFiles(prompt=("input",), completion=("output",), total=("score",), ground_truth=("gts",)),
    packages=("verl",),
)
