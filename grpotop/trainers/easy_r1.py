"""EasyR1, a fork of verl."""

from grpotop.model.terms import Role
from grpotop.trainers.record import CheckpointFiles, ConsoleSyntax, Files, Knob, Phase, Trainer
from grpotop.trainers.verl import VERL

EASY_R1 = Trainer(
    name="EasyR1",
    built_on=VERL,
    markers=("reward/overall", "actor/pg_clipfrac_higher"),
    components=("reward/*",),
    roles={
        Role.REWARD: ("reward/overall", "critic/score/mean"),
        Role.EVAL_REWARD: ("val/reward_score",),
        Role.CLIP: ("actor/pg_clipfrac_higher",),  # Despite its name, it counts both sides.
        Role.KL: ("actor/kl_loss", "actor/kl_penalty"),
    },
    timers={
        Phase.GENERATION: ("timing_s/gen",),
        Phase.REWARD: ("timing_s/reward",),
        Phase.LOG_PROBS: ("timing_s/old", "timing_s/ref", "timing_s/values"),
        Phase.ADVANTAGES: ("timing_s/adv",),
        Phase.UPDATE: ("timing_s/update_actor", "timing_s/update_critic"),
        Phase.VALIDATION: ("timing_s/validation",),
        Phase.SAVING: ("timing_s/save_checkpoint",),
    },
    knobs={
        Knob.LENGTH_CAP: "data.max_response_length",
        Knob.LEARNING_RATE: "worker.actor.optim.lr",
        Knob.KL_WEIGHT: "algorithm.kl_coef",
        Knob.GROUP_SIZE: "worker.rollout.n",
        Knob.TEMPERATURE: "worker.rollout.temperature",
        Knob.PROMPT_CAP: "data.max_prompt_length",
        Knob.DYNAMIC_SAMPLING: "algorithm.online_filtering",
        Knob.GRAD_CLIP: "worker.actor.max_grad_norm",
        Knob.SAVE_INTERVAL: "trainer.save_freq",
        Knob.MICRO_BATCH: "worker.actor.micro_batch_size_per_device_for_update",
        Knob.SAMPLER_MEMORY: "worker.rollout.gpu_memory_utilization",
        Knob.RESUME: "trainer.load_checkpoint_path",
        Knob.KEPT_CHECKPOINTS: "trainer.save_limit",
        Knob.CHECKPOINT_FOLDER: "trainer.save_checkpoint_path",
    },
    settings=(
        "data.max_response_length",
        "worker.actor.optim.lr",
        "algorithm.kl_coef",
        "worker.rollout.n",
        "worker.rollout.temperature",
        "worker.actor.model.model_path",
        "trainer.save_checkpoint_path",
    ),
    reports_success_on_crash=True,
    not_metrics=("placeholder",),  # Logged only to make TensorBoard show the settings.
    console=ConsoleSyntax(bar_label="Running step"),
    files=Files(metrics="experiment_log.jsonl"),
    checkpoints=CheckpointFiles(latest_note="checkpoint_tracker.json", remains=("dataloader.pt",)),
    on_by_default=(Knob.GRADIENT_CHECKPOINTING,),
)
