"""NVIDIA's NeMo-RL."""

from grpotop.model.terms import Role
from grpotop.trainers.record import CheckpointFiles, ConsoleSyntax, Files, Knob, Phase, Topic, Trainer

NEMO_RL = Trainer(
    name="NeMo-RL",
    markers=("mean_gen_tokens_per_sample", "gen_kl_error", "Generation KL Error"),
    roles={
        Role.REWARD: ("reward", "Avg Reward", "Avg Total Reward"),
        Role.EVAL_REWARD: ("validation/accuracy",),
        Role.LENGTH: ("mean_gen_tokens_per_sample", "Mean Generation Length"),
        Role.LENGTH_MAX: ("max_gen_tokens_per_sample",),
        Role.TRUNCATION: ("truncation_rate",),
        Role.KL: ("kl_penalty",),
        Role.ENTROPY: ("approx_entropy",),
        Role.SAMPLER_KL: ("gen_kl_error", "Generation KL Error"),
        Role.SAMPLING_RATIO: ("sampling_importance_ratio",),
        Role.STEP_TIME: ("timing/train/total_step_time", "timing/Total step time"),
        Role.TOKENS: ("total_num_tokens",),
    },
    related={Role.SAMPLER_KL: ("token_mult_prob_error",)},
    timers={
        Phase.GENERATION: (
            "timing/generation",
            "timing/train/generation",
            "timing/exposed_generation",
            "timing/train/exposed_generation",
        ),
        Phase.REWARD: ("timing/reward_calculation", "timing/train/reward_calculation"),
        Phase.LOG_PROBS: (
            "timing/policy_and_reference_logprobs",
            "timing/train/policy_and_reference_logprobs",
        ),
        Phase.UPDATE: ("timing/policy_training", "timing/train/policy_training"),
        Phase.WEIGHT_SYNC: (
            "timing/prepare_for_generation/total",
            "timing/train/prepare_for_generation/total",
        ),
        Phase.VALIDATION: ("timing/validation/total_validation_time",),
        Phase.SAVING: ("timing/checkpointing", "timing/train/checkpointing"),
    },
    topics={Topic.TIME: ("timing/*",)},
    not_metrics=("ray/*",),  # Its GPU monitor logs seconds in place of steps.
    console=ConsoleSyntax(
        headings={
            "Training Results:": "",
            "Validation Results:": "validation/",
            "  Timing:": "timing/",
        },
        finished="Max number of steps has been reached",
    ),
    files=Files(launch_folder=r"exp_\d+"),
    knobs={Knob.CHECKPOINT_FOLDER: "checkpointing.checkpoint_dir"},
    settings=("checkpointing.checkpoint_dir",),
    checkpoints=CheckpointFiles(
        name=r"step_(\d{1,15})",
        name_is_common=True,
        default_folder="results/*",
        done_marker="training_info.json",  # The folder has another name until it is whole.
    ),
    packages=("nemo_rl",),
)
