"""OpenRLHF."""

from grpotop.model.terms import Role
from grpotop.trainers.record import CheckpointFiles, ConsoleSyntax, DictLabel, Knob, Phase, Topic, Trainer

OPENRLHF = Trainer(
    name="OpenRLHF",
    markers=("ppo_clip_ratio", "actor_lr", "actor_grad_norm", "group_reward_std", "rollout/reward_mean"),
    roles={
        Role.REWARD: ("rollout/reward_mean", "reward"),
        Role.EVAL_REWARD: ("eval_*_pass1",),
        Role.REWARD_STD: ("group_reward_std", "rollout/reward_std"),
        Role.LENGTH: ("rollout/response_length_mean", "response_length"),
        Role.TRUNCATION: ("rollout/truncated_rate", "response_clip_ratio"),
        Role.CLIP: ("ppo_clip_ratio",),
        Role.ENTROPY: ("entropy_loss",),
        Role.GRAD_NORM: ("actor_grad_norm",),
        Role.LOSS: ("policy_loss",),
        Role.LEARNING_RATE: ("actor_lr",),
        Role.SAMPLER_KL: ("vllm_kl",),
        Role.STEP_TIME: ("timing/step_total",),
    },
    knobs={
        Knob.LENGTH_CAP: "--rollout.max_new_tokens",
        Knob.GROUP_SIZE: "--rollout.n_samples_per_prompt",
        Knob.TEMPERATURE: "--rollout.temperature",
        Knob.KL_WEIGHT: "--algo.kl.init_coef",
        Knob.SAMPLER_CORRECTION: "--algo.advantage.is_correction_level token",
        Knob.CHECKPOINT_FOLDER: "ckpt.path",
    },
    knob_aliases={Knob.CHECKPOINT_FOLDER: ("ckpt_path",)},
    settings=("ckpt.path", "ckpt_path"),
    implied_by={"vllm_kl": Knob.SAMPLER_CORRECTION},
    checkpoints=CheckpointFiles(
        name=r"(?:best_)?global_step(\d{1,15})(?:_hf)?",
        default_folder="ckpt/checkpoints_ppo_ray",
        subfolder="_actor",
    ),
    related={Role.CLIP: ("is_filter_ratio",)},
    timers={
        Phase.GENERATION: ("timing/generation",),
        Phase.LOG_PROBS: ("timing/make_experience",),
        Phase.UPDATE: ("timing/ppo_train",),
        Phase.WEIGHT_SYNC: ("timing/broadcast",),
    },
    topics={Topic.TIME: ("timing/*",)},
    console=ConsoleSyntax(
        dict_labels=(
            DictLabel(r"(?:✨ )?Global step (\d{1,15}): "),
            DictLabel(r"(?:✨ )?Eval at step (\d{1,15}): "),
            DictLabel(r"(?:✨ )?global_step:? (\d{1,15}), eval_metrics: "),
        )
    ),
    programs=("openrlhf",),
    packages=("openrlhf",),
)
