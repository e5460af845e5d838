"""Tunix, Google's trainer for JAX.

A metric is named `SECTION/MODE/NAME`. Older versions put `global/MODE/` before the whole of a name.
"""

from grpotop.model.terms import Role
from grpotop.trainers.record import Knob, Names, Trainer


def _spellings(section: str, name: str, mode: str = "train") -> Names:
    return f"{section}/{mode}/{name}", f"global/{mode}/{section}/{name}"


def _of_completions(name: str) -> Names:
    return *_spellings("completions", name), f"generation/train/completions/{name}"


_REWARD = (*_spellings("rewards", "sum"), *_spellings("rewards", "score/mean"))

TUNIX = Trainer(
    name="Tunix",
    markers=(*_REWARD, *_of_completions("mean_length"), "trajectory_rewards/train/mean"),
    roles={
        Role.REWARD: (*_REWARD, "trajectory_rewards/train/mean"),
        Role.EVAL_REWARD: (
            *_spellings("rewards", "sum", "eval"),
            "global/eval/rewards/score/mean",
            "trajectory_rewards/eval/mean",
        ),
        Role.REWARD_MIN: _spellings("rewards", "score/min"),
        Role.REWARD_MAX: _spellings("rewards", "score/max"),
        Role.ADVANTAGE_MIN: ("rewards/train/advantage/min",),
        Role.ADVANTAGE_MAX: ("rewards/train/advantage/max",),
        Role.ADVANTAGE_STD: ("rewards/train/advantage/std",),
        Role.LENGTH: _of_completions("mean_length"),
        Role.LENGTH_MIN: _of_completions("min_length"),
        Role.LENGTH_MAX: _of_completions("max_length"),
        Role.TRUNCATION: ("generation/train/completions/clip_ratio",),
        Role.CLIP: ("actor/train/pg_clipfrac",),
        Role.KL: ("actor/train/kl",),
        Role.ENTROPY: ("actor/train/entropy",),
        Role.GRAD_NORM: ("actor/train/grad_norm",),
        Role.LOSS: ("actor/train/loss",),
        Role.LEARNING_RATE: ("actor/train/learning_rate",),
        Role.LOGP_GAP: ("sampler_trainer/train/logp_diff_mean",),
        Role.PROB_GAP: ("sampler_trainer/train/prob_diff_mean",),
        Role.STEP_TIME: ("perf/train/global_step_time",),
    },
    components=_spellings("rewards", "*"),
    knobs={
        Knob.LENGTH_CAP: "max_tokens_to_generate",
        Knob.PROMPT_CAP: "max_prompt_length",
        Knob.KL_WEIGHT: "beta",
        Knob.GROUP_SIZE: "num_generations",
        Knob.TEMPERATURE: "temperature",
        Knob.MICRO_BATCH: "train_micro_batch_size",
    },
    packages=("tunix",),
)
