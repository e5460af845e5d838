"""The training settings that grpotop may keep.

Trainer configurations hold secrets such as `hub_token`, so every source passes through this
allow-list, and nothing outside it is ever stored, shown or exported.
"""

from collections.abc import Mapping
from enum import Enum

Setting = bool | int | float | str | tuple[float, ...]
Settings = Mapping[str, Setting]

_TRANSFORMERS = """
    output_dir max_steps num_train_epochs logging_steps save_steps eval_steps save_strategy seed
    train_batch_size per_device_train_batch_size gradient_accumulation_steps learning_rate
    lr_scheduler_type warmup_steps warmup_ratio weight_decay max_grad_norm optim bf16 fp16
"""
_TRL = """
    beta epsilon epsilon_high delta loss_type scale_rewards reward_weights num_generations
    num_iterations steps_per_generation generation_batch_size max_prompt_length max_completion_length
    mask_truncated_completions temperature top_p top_k min_p repetition_penalty entropy_coef
    importance_sampling_level multi_objective_aggregation sync_ref_model log_completions use_vllm
    vllm_mode vllm_importance_sampling_correction vllm_importance_sampling_mode
"""
_VERL = """
    data.train_batch_size data.max_prompt_length data.max_response_length
    algorithm.adv_estimator algorithm.use_kl_in_reward algorithm.kl_ctrl.kl_coef
    actor_rollout_ref.actor.optim.lr actor_rollout_ref.actor.ppo_mini_batch_size
    actor_rollout_ref.actor.ppo_epochs actor_rollout_ref.actor.clip_ratio_low
    actor_rollout_ref.actor.clip_ratio_high actor_rollout_ref.actor.entropy_coeff
    actor_rollout_ref.actor.kl_loss_coef actor_rollout_ref.actor.use_kl_loss
    actor_rollout_ref.actor.loss_agg_mode actor_rollout_ref.rollout.n
    actor_rollout_ref.rollout.temperature trainer.total_epochs trainer.total_training_steps
    trainer.save_freq trainer.test_freq trainer.rollout_data_dir
"""
ALLOWED = frozenset((_TRANSFORMERS + _TRL + _VERL).split())


def allowed_settings(config: Mapping[str, object]) -> dict[str, Setting]:
    """Pick the allowed settings from a flat or nested configuration."""
    found = {name: _as_setting(_look_up(config, name)) for name in sorted(ALLOWED)}
    return {name: value for name, value in found.items() if value is not None}


def positive_number(settings: Settings, *names: str) -> float | None:
    """The first of `names` that is set to a number above zero. Trainers write -1 for "not set"."""
    for name in names:
        value = settings.get(name)
        if isinstance(value, int | float) and 0 < value < 2**53:
            return value
    return None


def _look_up(config: Mapping[str, object], name: str) -> object:
    if name in config:
        return config[name]
    section, _, rest = name.partition(".")
    inner = config.get(section)
    return _look_up(inner, rest) if isinstance(inner, Mapping) else None


def _as_setting(value: object) -> Setting | None:
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple) and all(isinstance(item, int | float) for item in value):
        return tuple(value)
    return None
