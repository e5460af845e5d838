"""ROLL, Alibaba's trainer. It names its rewards as verl does, but shares none of verl's settings."""

from grpotop.model.terms import Role
from grpotop.trainers.record import ConsoleSyntax, Knob, Phase, Topic, Trainer
from grpotop.trainers.verl import VERL

ROLL = Trainer(
    name="ROLL",
    borrows_names_from=VERL,
    markers=(
        "token/response_length/mean",
        "tokens/response_length/mean",
        "actor_train/grad_norm",
        "group/mixed_groups_ratio",
        "val_correct/all/mean",
    ),
    roles={
        Role.REWARD: ("critic/score/mean",),
        Role.EVAL_REWARD: ("val_correct/all/mean", "val_correct/*/mean", "val/score/mean"),
        Role.REWARD_MIN: ("critic/score/min",),
        Role.REWARD_MAX: ("critic/score/max",),
        Role.ADVANTAGE_MIN: ("critic/advantages/min",),
        Role.ADVANTAGE_MAX: ("critic/advantages/max",),
        Role.ALL_WRONG: ("group/all_incorrect_groups_ratio",),
        Role.ALL_RIGHT: ("group/all_correct_groups_ratio",),
        Role.MIXED: ("group/mixed_groups_ratio",),
        Role.LENGTH: ("token/response_length/mean", "tokens/response_length/mean"),
        Role.LENGTH_MIN: ("token/response_length/min", "tokens/response_length/min"),
        Role.LENGTH_MAX: ("token/response_length/max", "tokens/response_length/max"),
        Role.TRUNCATION: ("token/total_response_length/clip",),
        Role.CLIP: ("actor/clipfrac", "actor/clipfrac@sum"),
        Role.KL: ("actor/kl_loss", "actor/kl_loss@sum", "critic/kl"),
        Role.ENTROPY: ("critic/entropy/mean",),
        Role.GRAD_NORM: ("actor_train/grad_norm",),
        Role.LOSS: ("actor/pg_loss", "actor/pg_loss@sum"),
        Role.STEP_TIME: ("time/step_total",),
    },
    timers={
        Phase.GENERATION: ("time/step_generate", "time/step_rollout"),
        Phase.LOG_PROBS: ("time/ref_log_probs_values", "time/old_log_probs"),
        Phase.UPDATE: ("time/step_train",),
        Phase.WEIGHT_SYNC: ("time/step_model_update",),
        Phase.VALIDATION: ("time/val_step", "time/step_val"),
    },
    topics={Topic.TIME: ("time/*",)},
    counters=("system/step", "system/samples"),
    knobs={
        Knob.LENGTH_CAP: "response_length",
        Knob.PROMPT_CAP: "prompt_length",
        Knob.LEARNING_RATE: "actor_train.training_args.learning_rate",
        Knob.KL_WEIGHT: "kl_loss_coef",
        Knob.GROUP_SIZE: "num_return_sequences_in_group",
        Knob.TEMPERATURE: "actor_infer.generating_args.temperature",
        Knob.PROMPTS: "rollout_batch_size",
        Knob.MASK_TRUNCATED: "max_len_mask",
        Knob.MICRO_BATCH: "actor_train.training_args.per_device_train_batch_size",
        Knob.SAVE_INTERVAL: "save_steps",
        Knob.RESUME: "resume_from_checkpoint",
    },
    console=ConsoleSyntax(finished="pipeline complete!"),
    packages=("roll",),
)
