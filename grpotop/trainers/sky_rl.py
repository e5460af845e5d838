"""SkyRL."""

from grpotop.model.terms import Role
from grpotop.trainers.record import CheckpointFiles, ConsoleSyntax, Knob, Phase, Topic, Trainer

SKY_RL = Trainer(
    name="SkyRL",
    markers=("reward/avg_raw_reward",),
    roles={
        Role.REWARD: ("reward/avg_raw_reward",),
        Role.EVAL_REWARD: ("eval/all/avg_score", "eval/*/avg_score"),
        Role.LENGTH: ("generate/avg_num_tokens",),
        Role.LENGTH_MIN: ("generate/min_num_tokens",),
        Role.LENGTH_MAX: ("generate/max_num_tokens",),
        Role.CLIP: ("policy/loss_metrics/clip_ratio",),
        Role.KL: ("policy/policy_kl", "loss/avg_kl"),
        Role.ENTROPY: ("policy/policy_entropy",),
        Role.GRAD_NORM: ("policy/grad_norm",),
        Role.LOSS: ("policy/final_loss", "policy/policy_loss"),
        Role.LEARNING_RATE: ("policy/policy_lr",),
        Role.LOGP_GAP: ("policy/rollout_train_logprobs_abs_diff_mean",),
        Role.STEP_TIME: ("timing/step",),
    },
    # `environment/*` holds any statistic of the environment, and not reward components.
    timers={
        Phase.GENERATION: ("timing/generate", "timing/wait_for_generation_buffer"),
        Phase.LOG_PROBS: ("timing/fwd_logprobs_values_reward",),
        Phase.ADVANTAGES: ("timing/compute_advantages_and_returns",),
        Phase.UPDATE: ("timing/train_critic_and_policy",),
        Phase.WEIGHT_SYNC: ("timing/sync_weights",),
        Phase.VALIDATION: ("timing/eval",),
        Phase.SAVING: ("timing/save_checkpoints", "timing/save_hf_model"),
    },
    topics={
        Topic.STALENESS: ("async/staleness_*",),
        Topic.TURNS: ("environment/*",),
        Topic.TIME: ("timing/*",),
    },
    step_keys=("trainer/global_step",),
    console=ConsoleSyntax(bar_label="Training Batches Processed"),
    knobs={Knob.CHECKPOINT_FOLDER: "trainer.ckpt_path"},
    settings=("trainer.ckpt_path",),
    checkpoints=CheckpointFiles(latest_note="latest_ckpt_global_step.txt"),
    packages=("skyrl", "skyrl_train"),
)
