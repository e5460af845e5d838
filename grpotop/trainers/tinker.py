"""The RL loop of Thinking Machines' tinker-cookbook."""

from grpotop.model.terms import Role
from grpotop.trainers.record import CheckpointFiles, Files, Knob, Phase, SampleFiles, Topic, Trainer

TINKER = Trainer(
    name="tinker",
    markers=("env/all/reward/total", "progress/done_frac"),
    components=("env/all/format", "env/all/correct"),
    roles={
        Role.REWARD: ("env/all/reward/total", "reward/total"),
        Role.EVAL_REWARD: ("test/env/all/reward/total", "test/env/*/reward/total"),
        Role.ALL_WRONG: ("env/all/by_group/frac_all_bad",),
        Role.ALL_RIGHT: ("env/all/by_group/frac_all_good",),
        Role.MIXED: ("env/all/by_group/frac_mixed",),
        Role.LENGTH: ("env/all/ac_tokens_per_turn",),
        Role.KL: ("kl_policy_base",),
        Role.ENTROPY: ("optim/entropy",),
        Role.LEARNING_RATE: ("optim/lr",),
        Role.SAMPLER_KL: ("optim/kl_sample_train_v1",),
        Role.STEP_TIME: ("time/total",),
        Role.TOKENS: ("env/all/total_ac_tokens",),
    },
    knobs={
        Knob.LENGTH_CAP: "max_tokens",
        Knob.LEARNING_RATE: "learning_rate",
        Knob.KL_WEIGHT: "kl_penalty_coef",
        Knob.GROUP_SIZE: "group_size",
    },
    timers={
        Phase.GENERATION: ("time/sampling",),
        Phase.UPDATE: ("time/train", "time/train_step"),
        Phase.VALIDATION: ("time/run_evals",),
        Phase.SAVING: ("time/save_checkpoint",),
    },
    topics={Topic.TURNS: ("env/all/turns_per_episode",), Topic.TIME: ("time/*",)},
    counters=("progress/*",),
    done_fraction="progress/done_frac",
    files=Files(metrics="metrics.jsonl", backup=r".*\.pre_resume_\d+", bulk_folder=r"iteration_\d{6}"),
    checkpoints=CheckpointFiles(remote_list="checkpoints.jsonl"),
    samples=SampleFiles(total=("total_reward",), group=("group_idx",), nested=("trajectory_metrics",)),
    packages=("tinker_cookbook",),
)
