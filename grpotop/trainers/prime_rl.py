"""Prime Intellect's prime-rl."""

from grpotop.model.terms import Role
from grpotop.trainers.record import CheckpointFiles, Phase, SampleFiles, Topic, Trainer

PRIME_RL = Trainer(
    name="prime-rl",
    markers=("train/agg/all/*/reward/mean", "mismatch_kl/all/mean"),
    components=("train/agg/all/*/rewards/*/mean",),
    roles={
        Role.REWARD: ("train/agg/all/*/reward/mean",),
        Role.EVAL_REWARD: ("eval/*/avg@*",),
        Role.ALL_WRONG: ("train/agg/all/solved_none", "train/agg/all/*/solved_none"),
        Role.ALL_RIGHT: ("train/agg/all/solved_all", "train/agg/all/*/solved_all"),
        Role.LENGTH: ("train/agg/all/*/num_output_tokens/mean",),
        Role.LENGTH_MIN: ("train/agg/all/*/num_output_tokens/min",),
        Role.LENGTH_MAX: ("train/agg/all/*/num_output_tokens/max",),
        Role.TRUNCATION: ("train/agg/all/*/is_truncated/mean",),
        Role.CLIP: ("is_masked/mean", "is_masked"),
        Role.ENTROPY: ("entropy/all/mean",),
        Role.GRAD_NORM: ("optim/grad_norm",),
        Role.LOSS: ("loss/mean",),
        Role.LEARNING_RATE: ("optim/lr",),
        Role.SAMPLER_KL: ("mismatch_kl/all/mean",),
        Role.STEP_TIME: ("time/step",),
        Role.TOKENS: ("progress/total_tokens",),
    },
    timers={
        Phase.GENERATION: ("time/wait_for_batch",),
        Phase.UPDATE: ("time/forward_backward",),
        Phase.WEIGHT_SYNC: ("time/broadcast_weights",),
        Phase.SAVING: ("time/save_ckpt",),
    },
    topics={
        Topic.STALENESS: ("off_policy/*",),
        Topic.TURNS: ("train/agg/all/*num_turns/*",),
        Topic.FAILURES: ("train/agg/all/*has_error/*",),
        Topic.TIME: ("time/*",),
    },
    counters=("progress/*",),
    checkpoints=CheckpointFiles(name=r"step_(\d{1,15})", name_is_common=True, done_marker="STABLE"),
    samples=SampleFiles(unfiltered_folder="all"),
    packages=("prime_rl",),
)
