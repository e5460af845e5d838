"""The habits of Hugging Face's `Trainer`, which every trainer that is built on it shares."""

import re
from collections.abc import Collection, Mapping

from grpotop.model.terms import Settings
from grpotop.trainers.record import Knob

PACKAGE = "transformers"
SETTINGS = """
    output_dir max_steps num_train_epochs logging_steps save_steps eval_steps save_strategy seed data_seed
    train_batch_size per_device_train_batch_size gradient_accumulation_steps learning_rate
    lr_scheduler_type warmup_steps warmup_ratio weight_decay max_grad_norm optim bf16 fp16
"""
MODEL_SETTINGS = "_name_or_path model_type hidden_size num_hidden_layers"
"""From the model's configuration, which also has sampling defaults under the names of the trainer's own."""
ADAPTER_SETTINGS = (
    "peft_config.default.base_model_name_or_path peft_config.default.r peft_config.default.lora_alpha"
)
KNOBS = {
    Knob.SEED: "seed data_seed",
    Knob.LEARNING_RATE: "learning_rate",
    Knob.GRAD_CLIP: "max_grad_norm",
    Knob.OUTPUT_FOLDER: "output_dir",
    Knob.STEP_LIMIT: "max_steps",
    Knob.LOG_INTERVAL: "logging_steps",
    Knob.SAVE_INTERVAL: "save_steps",
    Knob.FP16: "fp16",
    Knob.BF16: "bf16",
    Knob.MICRO_BATCH: "per_device_train_batch_size",
    Knob.GRADIENT_CHECKPOINTING: "gradient_checkpointing",
    Knob.COLLECTIVE_TIMEOUT: "ddp_timeout",
    Knob.RESUME: "resume_from_checkpoint",
    Knob.KEPT_CHECKPOINTS: "save_total_limit",
}

LOSS, REWARD, EPOCH, LEARNING_RATE = "loss", "reward", "epoch", "learning_rate"
LOSSES = (LOSS, "loss/policy_avg")
EVAL_PREFIX = "eval_"
TELLTALE_METRICS = frozenset({LOSS, "train/loss", "grad_norm", "reward_std"})
"""Enough to tell a log with no step from a data set."""
NOISY_METRICS = ("grad_norm", LOSS, REWARD)
"""Their values tell one row from another, the surest first."""
RUNNING_TOTALS = ("num_tokens", EPOCH)
UNREPEATED_METRICS = ("grad_norm", "num_tokens")
"""Unless they are round, these are never the same at two steps."""

# The summary that closes a run.
RUNTIME, MEAN_LOSS, STEPS_PER_SECOND = "train_runtime", "train_loss", "train_steps_per_second"

DICT_OPENINGS = ("{'loss': ", "{'eval_", "{'train_runtime': ")
"""How the rows that it prints begin. Other printed dicts are rows only if they have a `DICT_KEY`."""
DICT_KEY = re.compile(r"'(?:epoch|learning_rate|global_step|step)': ")

TRACKER_PREFIXES = {"train/": "", "eval/": EVAL_PREFIX, "test/": "test_"}
"""What its tracker callbacks put in place of each name's beginning."""
TENSORBOARD_SETTINGS_TAG = b"args/text_summary"
TENSORBOARD_MODEL_TAG = b"model_config/text_summary"
TENSORBOARD_FOLDER = "runs"
TENSORBOARD_LAUNCH_FOLDER = re.compile(r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d")

STATE_NAME, ARGUMENTS_NAME = "trainer_state.json", "training_args.bin"
MODEL_FILES = ("config.json", "adapter_config.json")
HISTORY = "log_history"
CHECKPOINT_FOLDER = re.compile(r"checkpoint-\d+|last-checkpoint")
TIMING_KEYS = (b'"step_time"', b'"train_speed', b'_runtime"')
"""In a state's JSON, the fields that no two launches share."""

NO_ROWS_ADVICE = (
    "With its default settings, TRL writes nothing to disk before the first checkpoint, and a redirected "
    "console holds its lines back. To see every step, pass callbacks=[grpotop.GrpotopCallback()] to the "
    'trainer, or set report_to="tensorboard".'
)


def knobs_for(settings: Settings) -> dict[Knob, str]:
    """From transformers 5.23, gradient checkpointing has a new name."""
    if "activation_checkpointing" in settings:
        return {Knob.GRADIENT_CHECKPOINTING: "activation_checkpointing"}
    return {}


def is_closing(row: Mapping[str, object]) -> bool:
    """Whether `row` is the summary. When the trainer counts tokens, training rows have a runtime too."""
    return row.get(RUNTIME) is not None and row.get(LOSS) is None


def from_notebook(heading: str) -> str:
    """The metric that a heading of its table in a notebook stands for. People paste that table into files."""
    losses = {"Training Loss": LOSS, "Validation Loss": EVAL_PREFIX + LOSS}
    return losses.get(heading) or heading.replace(" / ", "/")


def has_arguments(settings: Settings) -> bool:
    """Whether these are its training arguments."""
    return KNOBS[Knob.LOG_INTERVAL] in settings


def wrote(metrics: Collection[str], settings: Settings, prefix: str = "") -> bool:
    """It puts the epoch on every row, and gives trackers its arguments."""
    return prefix + EPOCH in metrics or has_arguments(settings)


def about_the_model(config: Mapping[str, object]) -> dict[str, object]:
    """A model's or an adapter's configuration, in the form that trackers are given it."""
    if "peft_type" in config:
        return {"peft_config": {"default": config}}
    return {name: config.get(name) or None for name in MODEL_SETTINGS.split()}


def saves_by_steps(settings: Settings) -> bool:
    return settings.get("save_strategy", "steps") == "steps"
