"""Hugging Face's `Trainer`, on which TRL and ms-swift are built. No run is shown under its name."""

from collections.abc import Mapping

from grpotop.model.terms import Role, Settings
from grpotop.trainers.record import CheckpointFiles, Knob, Trainer

# These come from the model's configuration, which also has sampling defaults under the trainer's own names.
_MODEL_SETTINGS = ("_name_or_path", "model_type", "hidden_size", "num_hidden_layers")
_ADAPTER_SETTINGS = (
    "peft_config.default.base_model_name_or_path",
    "peft_config.default.r",
    "peft_config.default.lora_alpha",
)

NO_ROWS_ADVICE = (
    "With its default settings, TRL writes nothing to disk before the first checkpoint, and a redirected "
    "console holds its lines back. To see every step, pass callbacks=[grpotop.GrpotopCallback()] to the "
    'trainer, or set report_to="tensorboard".'
)


def _knobs_for(settings: Settings) -> dict[Knob, str]:
    """Use the name that transformers 5.23 has for gradient checkpointing, if the run's settings have it."""
    if "activation_checkpointing" in settings:
        return {Knob.GRADIENT_CHECKPOINTING: "activation_checkpointing"}
    return {}


HUGGING_FACE = Trainer(
    name="transformers",
    markers=(),
    roles={Role.TOKENS: ("num_tokens",)},
    counters=("epoch", "total_flos"),
    step_keys=("train/global_step",),
    knobs={
        Knob.SEED: "seed",
        Knob.LEARNING_RATE: "learning_rate",
        Knob.GRAD_CLIP: "max_grad_norm",
        Knob.OUTPUT_FOLDER: "output_dir",
        Knob.RUN_NAME: "run_name",
        Knob.STEP_LIMIT: "max_steps",
        Knob.EPOCHS: "num_train_epochs",
        Knob.LOG_INTERVAL: "logging_steps",
        Knob.SAVE_INTERVAL: "save_steps",
        Knob.FP16: "fp16",
        Knob.MICRO_BATCH: "per_device_train_batch_size",
        Knob.GRADIENT_CHECKPOINTING: "gradient_checkpointing",
        Knob.COLLECTIVE_TIMEOUT: "ddp_timeout",
        Knob.RESUME: "resume_from_checkpoint",
        Knob.KEPT_CHECKPOINTS: "save_total_limit",
    },
    knob_aliases={Knob.SEED: ("data_seed",)},
    knobs_for=_knobs_for,
    settings=(
        *_MODEL_SETTINGS,
        *_ADAPTER_SETTINGS,
        "output_dir",
        "run_name",
        "max_steps",
        "num_train_epochs",
        "logging_steps",
        "save_steps",
        "eval_steps",
        "save_strategy",
        "seed",
        "data_seed",
        "train_batch_size",
        "per_device_train_batch_size",
        "gradient_accumulation_steps",
        "learning_rate",
        "lr_scheduler_type",
        "warmup_steps",
        "warmup_ratio",
        "weight_decay",
        "max_grad_norm",
        "optim",
        "bf16",
        "fp16",
    ),
    occasional_settings=(
        *_MODEL_SETTINGS,
        *_ADAPTER_SETTINGS,
        "train_batch_size",
        "max_steps",
        "optim",
        "lr_scheduler_type",
        "save_strategy",
    ),
    checkpoints=CheckpointFiles(name=r"checkpoint-(\d{1,15})"),
)


def has_arguments(settings: Settings) -> bool:
    """Tell whether a log's settings come from Hugging Face's `TrainingArguments`."""
    return HUGGING_FACE.knobs[Knob.LOG_INTERVAL] in settings


def about_the_model(config: Mapping[str, object]) -> dict[str, object]:
    """Reshape a model's or an adapter's configuration to match what the trainer sends to a tracker."""
    if "peft_type" in config:
        return {"peft_config": {"default": config}}
    return {name: config.get(name) or None for name in _MODEL_SETTINGS}


def saves_by_steps(settings: Settings) -> bool:
    return settings.get("save_strategy", "steps") == "steps"
