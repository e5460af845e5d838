"""OpenPipe's Agent Reinforcement Trainer."""

from grpotop.model.terms import Role
from grpotop.trainers.record import CheckpointFiles, Files, Topic, Trainer

ART = Trainer(
    name="ART",
    markers=("train/reward_std_dev", "train/exception_rate", ("loss/train", "loss/grad_norm")),
    roles={
        Role.REWARD: ("train/reward",),
        Role.EVAL_REWARD: ("val/reward", "test/reward"),
        Role.REWARD_STD: ("train/reward_std_dev",),
        Role.LENGTH: ("train/completion_tokens",),
        Role.KL: ("loss/kl_policy_ref",),
        Role.ENTROPY: ("loss/entropy",),
        Role.GRAD_NORM: ("loss/grad_norm",),
        Role.LOSS: ("loss/train",),
        Role.LEARNING_RATE: ("loss/learning_rate",),
    },
    topics={Topic.FAILURES: ("train/exception_rate",)},
    counters=("time/wall_clock_sec",),
    step_keys=("training_step",),
    files=Files(metrics="history.jsonl", hidden_folder=".art"),
    checkpoints=CheckpointFiles(name=r"(\d{4,7})", name_is_common=True),
)
