"""Things that a job runs out of: memory, and training data."""

import math
import re

import numpy as np

from grpotop.analysis.health.case import Case
from grpotop.analysis.health.rule import Suspect, rule
from grpotop.analysis.health.track import Track
from grpotop.analysis.knobs import is_on
from grpotop.formatting import count, number
from grpotop.model.diagnosis import Certainty, RootCause
from grpotop.model.series import median
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import BATCHES_IN_EPOCH

# Memory grows for a while in any job, as its caches fill. So the first rows are left out, and this many more
# are needed.
_WARM_UP_ROWS = 3
_FEWEST_ROWS = 15
# The rest is cut into this many parts. In a leak, each part adds at least this share of the mean gain.
_PARTS = 5
_STEADY_SHARE = 0.4
# Memory must have risen in this share of the rows, unlike a peak that is only now and then pushed up.
_RISING_ROWS_SHARE = 0.7
# A leak matters once memory has grown by this factor, or if it would reach the second by the last step.
_GROWN_FACTOR = 1.3
_PROJECTED_FACTOR = 2
_LEAST_FACTOR_TO_PROJECT = 1.1
# Longer answers explain the growth if they have grown by this share as much.
_EXPLAINING_SHARE = 0.7

_MEMORIES = {Role.HOST_MEMORY: "Host memory", Role.GPU_MEMORY: "GPU memory"}


@rule(RootCause.MEMORY_LEAK, warning=r"\bleak|memory (?:usage|pressure)|low on memory")
def memory_leak(case: Case) -> Suspect | None:
    """Suspect logged memory that climbs steadily in the latest launch, and shows no sign of levelling off."""
    for role, called in _MEMORIES.items():
        memory = case.track(role)
        if memory is None:
            continue
        memory = memory.since(case.run.last_launch.first_step)
        if len(memory) < _WARM_UP_ROWS + _FEWEST_ROWS:
            continue
        memory = memory.since(memory.step(_WARM_UP_ROWS))
        if _climbs_steadily(memory) and not _is_explained_by_length(case, memory):
            # A name such as `memory_gb` does not say which memory it measures.
            return _leak(case, memory, "Memory" if memory.metric in case.run.roles.guessed else called)
    return None


def _climbs_steadily(memory: Track) -> bool:
    levels = [median(part) for part in np.array_split(memory.values, _PARTS)]
    gains = np.diff(levels)
    rises_often = np.mean(np.diff(memory.values) > 0) >= _RISING_ROWS_SHARE
    return bool(memory.values[0] > 0 and rises_often and gains.min() > _STEADY_SHARE * abs(gains.mean()))


def _is_explained_by_length(case: Case, memory: Track) -> bool:
    length = case.track(Role.LENGTH)
    if length is None or length.early_mean <= 0:
        return False
    return length.late_mean / length.early_mean - 1 >= _EXPLAINING_SHARE * (
        memory.late_mean / memory.early_mean - 1
    )


def _leak(case: Case, memory: Track, called: str) -> Suspect | None:
    """Describe a steady climb, unless it is too slow to matter."""
    first = float(memory.values[0])
    latest = float(memory.values[-1])
    per_step = (latest - first) / (memory.step(-1) - memory.step(0))
    last_step = case.run.progress.max_steps or 0
    projected = latest + per_step * max(0, last_step - memory.step(-1))
    will_matter = latest >= _LEAST_FACTOR_TO_PROJECT * first and projected >= _PROJECTED_FACTOR * first
    if latest < _GROWN_FACTOR * first and not will_matter:
        return None
    projection = None
    if projected > latest:
        projection = f"At that pace it would reach {number(projected, 3)} by step {last_step}."
    return Suspect(
        step=memory.step(0),
        message=f"{called} is leaking",
        evidence=[
            f"{memory.metric} has climbed steadily from {number(first, 3)} to {number(latest, 3)}, which is "
            f"{number(per_step, 2)} a step.",
            projection,
        ],
        advice="Look for something that is kept from every step, such as samples, tables for a tracker or "
        "the workers of a reward function. Until you find it, save often, since a restart frees the memory.",
        metrics=[memory.metric],
        stands_alone=True,
    )


# This is how transformers says that a streamed data set has ended.
_NO_SAMPLE_LEFT = re.compile("not to be a single sample")


@rule(RootCause.DATA_RAN_OUT, warning=_NO_SAMPLE_LEFT.pattern)
def data_ran_out(case: Case) -> Suspect | None:
    """Suspect epochs that end before the last step, whether or not the run has got there yet."""
    last_step = case.run.progress.max_steps
    if not last_step or case.last_step >= last_step:
        return None
    return _too_few_epochs(case, last_step) or _stream_has_ended(case, last_step)


def _too_few_epochs(case: Case, last_step: int) -> Suspect | None:
    batches = case.run.settings.get(BATCHES_IN_EPOCH)
    epochs = case.setting(Knob.EPOCHS)
    if not isinstance(batches, int) or not epochs or batches * epochs >= last_step:
        return None
    final_step = int(batches * epochs)
    if case.last_step > final_step:
        return None  # The trainer has gone past it, so its batches are not its steps.
    batches_text = f"The data makes {batches:,} batches, and {case.setting_text(Knob.EPOCHS)}."
    at_most = "at most " if is_on(case.run, Knob.DYNAMIC_SAMPLING) else ""
    has_stopped = case.last_step == final_step
    return Suspect(
        step=final_step if has_stopped else case.first_step,
        message=f"The data {'ran' if has_stopped else 'will run'} out at step {final_step} of {last_step}",
        evidence=[
            batches_text,
            f"That is {at_most}{count(final_step, 'step')}, and the trainer then stops without a word.",
        ],
        advice=f"Raise $EPOCHS to {math.ceil(last_step / batches)}, or lower $STEP_LIMIT. Check that the "
        "last step was saved.",
        metrics=case.metrics(Role.REWARD),
        certainty=Certainty.SHOWN,
        stands_alone=True,
    )


def _stream_has_ended(case: Case, last_step: int) -> Suspect | None:
    if not case.warning_about(_NO_SAMPLE_LEFT):
        return None
    return Suspect(
        step=case.last_step,
        message=f"The data ran out at step {case.last_step} of {last_step}",
        evidence=[],  # The warning itself is quoted.
        advice="Repeat the data set, or lower $STEP_LIMIT.",
        metrics=case.metrics(Role.REWARD),
        certainty=Certainty.SHOWN,
        stands_alone=True,
    )
