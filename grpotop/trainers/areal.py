"""AReaL."""

from grpotop.model.terms import Role
from grpotop.trainers.record import CheckpointFiles, ConsoleSyntax, Phase, Topic, Trainer

AREAL = Trainer(
    name="AReaL",
    markers=("ppo_actor/task_reward/avg",),
    roles={
        Role.REWARD: ("ppo_actor/task_reward/avg", "rollout/reward"),
        Role.EVAL_REWARD: ("eval-rollout/reward",),
        Role.REWARD_MIN: ("ppo_actor/task_reward/min",),
        Role.REWARD_MAX: ("ppo_actor/task_reward/max",),
        Role.ADVANTAGE_MIN: ("ppo_actor/advantages/min",),
        Role.ADVANTAGE_MAX: ("ppo_actor/advantages/max",),
        Role.LENGTH: ("ppo_actor/seq_len/avg",),  # With the prompt: AReaL logs no completion length.
        Role.TRUNCATION: ("ppo_actor/no_eos_ratios/avg",),
        Role.CLIP: ("ppo_actor/update/clip_ratio/avg",),
        Role.ENTROPY: ("ppo_actor/update/entropy/avg",),
        Role.GRAD_NORM: ("ppo_actor/update/grad_norm",),
        Role.LOSS: ("ppo_actor/update/actor_loss/avg",),
        Role.LEARNING_RATE: ("ppo_actor/update/lr",),
        Role.SAMPLER_KL: ("ppo_actor/update/behave_approx_kl/avg",),
        Role.TOKENS: ("ppo_actor/n_tokens",),
    },
    prompt_length="ppo_actor/prompt_len/avg",
    related={Role.CLIP: ("ppo_actor/update/dual_clip_ratio/avg",)},
    timers={
        Phase.GENERATION: ("timeperf/rollout",),
        Phase.LOG_PROBS: ("timeperf/recompute_logp", "timeperf/ref_logp"),
        Phase.ADVANTAGES: ("timeperf/compute_advantage",),
        Phase.UPDATE: ("timeperf/train_step",),
        Phase.WEIGHT_SYNC: ("timeperf/update_weights",),
        Phase.VALIDATION: ("timeperf/eval",),
        Phase.SAVING: ("timeperf/save", "timeperf/checkpoint_for_recover"),
    },
    topics={Topic.TIME: ("timeperf/*",)},
    console=ConsoleSyntax(headings={r"Stats \(\d+/\d+\):": ""}, finished="Training completes!"),
    checkpoints=CheckpointFiles(
        name=r"epoch\d{1,9}epochstep\d{1,15}globalstep(\d{1,15})",
        counts_from_zero=True,
        twin_of_logs=True,
        subfolder="default",
    ),
    packages=("areal",),
)
