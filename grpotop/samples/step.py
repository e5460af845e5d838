"""One step's samples: their groups and advantages, and how far they can be trusted."""

import math
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from grpotop.analysis.knobs import own_setting
from grpotop.collecting import shared_length
from grpotop.formatting import count
from grpotop.interpret.trainer import trainer_of
from grpotop.interpret.vocabulary import is_evaluation
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX, Sample, SampleSummary, Turn
from grpotop.model.terms import Role
from grpotop.samples.text import CHARACTERS_FOR_PHRASES
from grpotop.trainers import TRAINERS
from grpotop.trainers.record import Knob

_LABEL_CHARACTERS = 600
_SPEAKER = re.compile(r"^(?:<\|im_start\|>)?(system|user|assistant)$\n?", re.MULTILINE)


def group_key(group: str) -> int:
    data = group.encode(errors="replace")
    return zlib.crc32(data) << 31 ^ zlib.adler32(data)


def spoken_prompt(sample: Sample) -> Sequence[Turn]:
    """A chat template that was decoded to plain text has each speaker on a line of their own."""
    if len(sample.prompt_turns) != 1 or not _SPEAKER.match(sample.prompt):
        return sample.prompt_turns
    parts = _SPEAKER.split(sample.prompt)
    texts = (text.strip().removesuffix("<|im_end|>") for text in parts[2::2])
    return [Turn(speaker, text) for speaker, text in zip(parts[1::2], texts, strict=True) if text]


def prompt_label(sample: Sample) -> str:
    """The last thing that the user said, or the end of a prompt that is plain text."""
    said = [turn.text for turn in spoken_prompt(sample) if turn.label == "user"]
    lines = (said[-1] if said else sample.prompt).strip()
    if len(lines) > _LABEL_CHARACTERS:  # Whole lines, so that those that all prompts share stay alike.
        lines = lines[
            max(lines.find("\n", len(lines) - _LABEL_CHARACTERS, -40), len(lines) - _LABEL_CHARACTERS) :
        ]
    return " ".join(lines.split())


def advantages(groups: Sequence[object], rewards: Sequence[float]) -> list[float]:
    """As GRPO has them: the distance from the group's mean, in its standard deviations."""
    members: dict[object, list[float]] = defaultdict(list)
    for group, reward in zip(groups, rewards, strict=True):
        if math.isfinite(reward) and abs(reward) < 1e100:
            members[group].append(reward)
    scales = {}
    for group, values in members.items():
        mean = fmean(values)
        scales[group] = (
            mean,
            math.sqrt(sum((value - mean) ** 2 for value in values) / max(1, len(values) - 1)),
        )
    return [
        (reward - scales[group][0]) / (scales[group][1] + 1e-6) if group in scales else math.nan
        for group, reward in zip(groups, rewards, strict=True)
    ]


def with_advantages(samples: Sequence[Sample]) -> list[Sample]:
    rewards = [math.nan if sample.reward is None else sample.reward for sample in samples]
    found = advantages([sample.group for sample in samples], rewards)
    return [
        replace(one, advantage=None if math.isnan(value) else value)
        for one, value in zip(samples, found, strict=True)
    ]


def why_not_training(run: Run, step: int) -> str:
    """A trainer that writes a file whenever it logs may not have that step's samples in it."""
    trainer, reward = trainer_of(run).name, run.series(Role.REWARD)
    name = run.roles.names.get(Role.REWARD, DERIVED_PREFIX)
    if run.steps_inferred or name.startswith(DERIVED_PREFIX):
        return ""
    if any(run.metrics[metric].at(step) is not None for metric in run.roles.validation.values()):
        return f"An evaluation ran at this step, and {trainer} writes its samples over the training ones."
    last_step = run.progress.step or 0
    if not is_evaluation(name) and reward.at(step) is None and reward.first_step < step <= last_step:
        return f"Nothing was generated at this step, so {trainer} repeats the last batch."
    return ""


def is_only_evaluated(run: Run, step: int) -> bool:
    """Say whether a step has a validation score and no training row."""
    has_score = any(run.metrics[metric].at(step) is not None for metric in run.roles.validation.values())
    return has_score and not run.steps_inferred and run.series(Role.LOSS).at(step) is None


def coverage_text(summary: SampleSummary) -> str:
    if not summary.is_sampled:
        return f"From all {count(summary.samples_read, 'sample')} of {count(len(summary.steps), 'step')}."
    cut = ""
    if summary.texts_cut:
        cut = (
            f" Of {count(summary.texts_cut, 'long one')}, only the first and last "
            f"{CHARACTERS_FOR_PHRASES // 2:,} characters were read, so a change in the middle "
            "would be missed."
        )
    return (
        f"Phrases and signs of degenerate text come from {count(summary.texts_kept, 'sample')}, spread "
        f"evenly over {count(len(summary.steps), 'step')}.{cut} A pattern of your own is counted in the "
        "whole of every sample."
    )


def how_to_get_samples(run: Run) -> str:
    trainer = trainer_of(run)
    if Knob.SAMPLES in trainer.knobs:
        option = trainer.knobs[Knob.SAMPLES]
        if own_setting(run, Knob.SAMPLES):
            return f"{option} is set, but no samples were found on disk. {trainer.samples.caveat}".rstrip()
        return (
            f"This run has no samples on disk. To write them, use {option}. {trainer.samples.caveat}".rstrip()
        )
    known = ", ".join(
        f"{one.name}: {one.knobs[Knob.SAMPLES]}" for one in TRAINERS if Knob.SAMPLES in one.knobs
    )
    return (
        "No samples were found for this run. Write JSON Lines with a prompt, a response and a reward in its "
        f"folder, with the step in a field or in the file's name. Some trainers have an option ({known})."
    )


def distinct_parts(labels: Sequence[str]) -> list[str]:
    """Each label without the words that all begin and end with."""
    split = [label.split(" ") for label in labels]
    if len(set(labels)) < 2:
        return list(labels)
    start = _shared_words(split)
    end = _shared_words([words[start:][::-1] for words in split])
    # A few shared words, as in "What is", make a label easier to read.
    start, end = start if start > 6 else 0, end if end > 6 else 0
    return [("… " if start else "") + " ".join(words[start : len(words) - end]) for words in split]


def _shared_words(split: Sequence[Sequence[str]]) -> int:
    return min(shared_length(split[0], other) for other in split)
