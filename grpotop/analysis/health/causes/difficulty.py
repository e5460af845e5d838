"""Prompts that are too hard or too easy for the model. These are blamed only when nothing else is."""

import numpy as np

from grpotop.analysis.health.case import Case
from grpotop.analysis.health.difficulty import (
    Difficulty,
    difficulty_of,
    has_always_been_poor,
    went_flat_at_once,
)
from grpotop.analysis.health.quoting import fraction_text, quoted
from grpotop.analysis.health.rule import NO_LEARNING, SIGNS_OF_A_BROKEN_MODEL, Suspect, rule
from grpotop.formatting import number
from grpotop.model.audit import Question
from grpotop.model.diagnosis import RootCause
from grpotop.model.finding import Kind
from grpotop.model.terms import Role

# A task that is too easy has a score of at least this.
_LOWEST_GOOD_SCORE = 0.75


@rule(RootCause.TOO_HARD, symptoms=NO_LEARNING, mimics={RootCause.NOT_UPDATING})
def too_hard(case: Case) -> Suspect | None:
    """Suspect the prompts if the model has hardly ever solved one, although the scorer is seen to work."""
    kind = Kind.ZERO_ADVANTAGE if case.alarm(Kind.ZERO_ADVANTAGE) else Kind.HACKING_SUSPECT
    symptom = case.alarm(kind)
    task = case.task_score
    if (
        symptom is None
        or task is None
        or case.alarm(*SIGNS_OF_A_BROKEN_MODEL)
        or not has_always_been_poor(task)
    ):
        return None
    saturation = case.symptom(Kind.SATURATED_COMPONENT)
    if saturation and saturation.metric == task.metric:
        return None  # Every answer gets the same small score, so that may be all that there is to get.
    right = case.audit.tally(Question.ENDS_IN_TRUTH)
    if right.of:
        scorer_text = f"Only {fraction_text(right)} of the dumped answers end in the ground truth."
    elif task.values.any():
        scorer_text = (
            f"It was above 0 in {np.count_nonzero(task.values)} of {len(task)} rows, so the scorer can pay."
        )
    else:
        return None
    return Suspect(
        step=case.first_step,
        message="The model hardly ever solves a prompt, so it has little to learn from",
        evidence=[
            f"{case.task_name or 'Reward'} averages {number(task.all_rows.mean, 2)}.",
            scorer_text,
            quoted(case.alarm(Kind.ZERO_ADVANTAGE)),
        ],
        advice="Add easier prompts, warm the model up on worked answers, or raise $GROUP_SIZE.",
        metrics=[task.metric, symptom.metric, *case.metrics(Role.REWARD)],
        rests_on=kind,
    )


@rule(
    RootCause.TOO_EASY,
    symptoms={*NO_LEARNING, Kind.ENTROPY_COLLAPSE} - {Kind.DEAD_COMPONENT, Kind.HACKING_SUSPECT},
)
def too_easy(case: Case) -> Suspect | None:
    """Suspect the prompts if groups score alike because all their answers are right."""
    no_signal = case.alarm(Kind.ZERO_ADVANTAGE)
    task = case.task_score
    if no_signal is None or task is None or not no_signal.active or task.late_mean < _LOWEST_GOOD_SCORE:
        return None
    if difficulty_of(case.run, no_signal.start_step, no_signal.end_step) is not Difficulty.ALL_RIGHT:
        return None
    if went_flat_at_once(case.run, no_signal.start_step):
        return None  # Learning is gradual, so the sampler, the scorer or the data must have changed.
    advice = "Add harder prompts, or stop the run."
    if task.has_gained:
        advice = "If the answers really are good, the task is learnt. Add harder prompts, or stop the run."
    elif not task.noise:
        advice = "Check that the scorer can fail a wrong answer at all. If it can, add harder prompts."
    return Suspect(
        step=no_signal.start_step,
        message="Most prompts are solved every time, so there is little left to learn",
        evidence=[
            quoted(no_signal),
            f"{case.task_name or 'Reward'} is now about {number(task.late_mean, 2)}.",
        ],
        advice=advice,
        metrics=[no_signal.metric, task.metric],
        rests_on=Kind.ZERO_ADVANTAGE,
    )
