"""ms-swift, whose GRPO trainer extends TRL's."""

from grpotop.model.terms import Role
from grpotop.trainers.record import CheckpointFiles, Files, Knob, SampleFiles, Topic, Trainer
from grpotop.trainers.trl import TRL

SWIFT = Trainer(
    name="ms-swift",
    built_on=TRL,
    markers=("train_speed(s/it)", "train_speed(iter/s)", "memory(GiB)"),
    components=TRL.components,
    roles={
        Role.TRUNCATION: ("completions/clipped_ratio", "response_clip_ratio"),
        Role.ENTROPY: ("entropy/mean",),
        Role.SAMPLER_KL: ("rollout_correction/kl",),
        Role.GPU_MEMORY: ("memory(GiB)",),
        Role.STEP_TIME: ("step_time",),  # `train_speed(s/it)` is the mean since launch.
    },
    knobs={
        **{knob: name for knob, name in TRL.knobs.items() if knob is not Knob.RATIO_MODE},
        Knob.SAMPLER_CORRECTION: "--rollout_importance_sampling_mode",
        Knob.MASK_TRUNCATED: "--overlong_filter",  # It accepts TRL's option too, and never reads it.
        Knob.SAMPLES: "--log_completions true",
        Knob.DYNAMIC_SAMPLING: "--dynamic_sample",
        Knob.OFFLOAD: "--offload_optimizer true",
    },
    knob_aliases=TRL.knob_aliases,
    timers=TRL.timers,
    topics={Topic.TURNS: ("num_turns",)},
    knobs_for=TRL.knobs_for,
    sampler_switch=TRL.sampler_switch,
    on_by_default=TRL.on_by_default,
    kl_needs_weight=True,
    averages_rows=True,
    obvious_prefix=TRL.obvious_prefix,
    step_keys=("global_step/max_steps",),
    settings=(
        "model",
        "dataset",
        "lora_rank",
        "lora_alpha",
        "rollout_importance_sampling_mode",
        "resume_from_checkpoint",
    ),
    occasional_settings=("model", "dataset", "lora_rank", "lora_alpha"),
    programs=("swift",),
    files=Files(metrics="logging.jsonl", launch_folder=r"v\d+-\d{8}-\d{6}"),
    # Its Megatron trainer writes no trainer state.
    checkpoints=CheckpointFiles(name=TRL.checkpoints.name, done_marker="latest_checkpointed_iteration.txt"),
    samples=SampleFiles(
        batch_file="completions.jsonl",
        prompt=("prompt", "messages"),
        completion=("completion",),
        advantage=("advantages",),
        ground_truth=("solution",),
    ),
    packages=("swift",),
)
