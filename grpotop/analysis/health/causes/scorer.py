"""A reward function that does not score what it should."""

from statistics import median

import numpy as np

from grpotop.analysis.health.advice import missing_samples_text
from grpotop.analysis.health.case import Case
from grpotop.analysis.health.flat_groups import share_of_flat_groups
from grpotop.analysis.health.quoting import fraction_text, from_to
from grpotop.analysis.health.rule import NO_LEARNING, SIGNS_OF_A_BROKEN_MODEL, Suspect, rule
from grpotop.analysis.health.track import FEWEST_ROWS, Track
from grpotop.analysis.onset import onset
from grpotop.analysis.reward_weights import reward_weights
from grpotop.formatting import count, number, percent
from grpotop.interpret.roles import assign_roles
from grpotop.interpret.vocabulary import names_the_outcome
from grpotop.model.audit import Question
from grpotop.model.diagnosis import Certainty, RootCause
from grpotop.model.finding import Kind
from grpotop.model.series import EMPTY
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# A function may rightly skip the samples of a few steps, in a run with several tasks.
_FEWEST_STEPS_WITHOUT_A_SCORE = 5
# A fitted weight is 0 if it rounds to 0 at this many decimals.
_WEIGHT_DECIMALS = 3

# Identical answers are scored at random if this many sets of them, and this share of all such sets, differ.
_FEWEST_INCONSISTENT_SETS = 4
_INCONSISTENT_SHARE = 0.1
# Their scores must differ by this share of the spread of all rewards. A smaller difference is harmless noise.
_MATERIAL_SHARE_OF_SPREAD = 0.5

# Right answers go unpaid if this share of them do, and at least this many.
_UNPAID_SHARE = 0.5
_FEWEST_UNPAID = 10
# A model that only guesses ends in the ground truth now and then, so this share of the answers must.
_LEAST_SHARE_RIGHT = 0.05

# A score has never been given if it is exactly 0 over this many steps, or over the second number of them.
_FEWEST_STEPS_AT_ZERO = 10
_STEPS_TO_LEARN_SOMETHING = 40
# It was working if even the low quantile of its latest rows was this high.
_WORKING_SCORE = 0.05
_LOW_QUANTILE = 0.2

# Scores of 0 and -1 have a variance of p(1 - p). A logged variance matches that within this factor.
_VARIANCE_TOLERANCE = 1.5

# Scores are handed out at random if groups are flat no more than this much more often than by chance.
_MOST_EXCESS_OF_FLAT_GROUPS = 0.07
# That says something only if chance gives at least this share of flat groups, and the policy has this KL.
_LEAST_FLAT_BY_CHANCE = 0.1
_MOVED_KL = 1e-3
# This many sets of identical answers in the dumps would have shown random scores.
_SETS_THAT_CLEAR_THE_SCORER = 30

_TRY_IT = "Call the reward function on a few real completions, and see what it returns and what it raises."


@rule(
    RootCause.SCORER,
    symptoms={*NO_LEARNING, Kind.REWARD_COLLAPSE, Kind.EVAL_DECLINE, Kind.ENTROPY_COLLAPSE, Kind.GRAD_SPIKE},
    mimics={RootCause.REWARD_HACKED, RootCause.TOO_HARD, RootCause.TOO_EASY, RootCause.NO_DIVERSITY},
    warning=r"reward|scor(?:e|ing)|\b(?:grader|grading|verif|judge|pars(?:e|ing)|comparison|sandbox)",
)
def scorer(case: Case) -> Suspect | None:
    """Suspect a reward function that gives no score, scores at random, or does not pay right answers."""
    return (
        _returns_nothing(case)
        or _has_no_weight(case)
        or _copies_score_differently(case)
        or _right_answers_unpaid(case)
        or _never_above_zero(case)
        or _never_scores(case)
        or _stopped_scoring(case)
        or _scores_fall_by_chance(case)
    )


def _task_text(case: Case) -> str:
    return case.task_name or "The reward"


def _returns_nothing(case: Case) -> Suspect | None:
    """Suspect a component that has been None or NaN in every row."""
    always_none = assign_roles(dict.fromkeys(sorted(case.run.valueless), EMPTY)).components
    always_nan = [name for name in case.run.roles.components if name not in case.components]
    names = [*always_none, *always_nan]
    if not names or case.last_step < _FEWEST_STEPS_WITHOUT_A_SCORE:
        return None
    rows = count(len(case.run.series(Role.REWARD)), "row")
    return Suspect(
        step=case.first_step,
        message=f"{names[0]} never gives a score, so it teaches nothing",
        evidence=[f"{name} has been None or NaN in all {rows}." for name in names],
        advice=f"{_TRY_IT} None is meant only for samples of another task.",
        metrics=case.metrics(Role.REWARD, Role.ZERO_STD),
        certainty=Certainty.SHOWN,
        stands_alone=True,
    )


def _rounded_weight(case: Case, name: str) -> float | None:
    """Return a component's weight in the total reward, or None if the total does not show it."""
    weights = reward_weights(case.run)
    if not weights or not weights.sums_to_reward:
        return None
    weight = weights.by_name.get(name)
    return None if weight is None else round(weight, _WEIGHT_DECIMALS)


def _has_no_weight(case: Case) -> Suspect | None:
    """Suspect the weight of the task's score, if the total shows it to be negative, or to be 0 to no good."""
    name = case.task_name
    if not name or not names_the_outcome(name):
        return None
    weight = _rounded_weight(case, name)
    if weight is None or weight > 0:
        return None
    task = case.components[name]
    if task.has_gained or task.values.min() < 0:
        return None  # A score that is only logged, and not trained on, is given a weight of 0 on purpose.
    is_negative = weight < 0
    if not is_negative and not case.alarm(Kind.HACKING_SUSPECT, Kind.ZERO_ADVANTAGE):
        return None
    return Suspect(
        step=case.set_since(Knob.REWARD_WEIGHTS),
        message="Right answers are punished" if is_negative else "Right answers earn nothing",
        evidence=[
            f"{name} has a weight of {number(weight)} in the total reward.",
            f"It has gone {from_to(task)}.",
        ],
        advice="Give it a positive weight in $REWARD_WEIGHTS, which must be in the order of the reward "
        "functions.",
        metrics=[task.metric, *case.metrics(Role.REWARD)],
        certainty=Certainty.SHOWN,
        stands_alone=True,
    )


def _copies_score_differently(case: Case) -> Suspect | None:
    """Suspect identical answers to one prompt that get clearly different rewards."""
    audit = case.audit
    tally = audit.tally(Question.INCONSISTENT)
    if tally.count < _FEWEST_INCONSISTENT_SETS or tally.share < _INCONSISTENT_SHARE or _may_mix_prompts(case):
        return None
    mean_gap = audit.mean_score_gap
    spread = case.track(Role.REWARD_STD)
    if mean_gap < _MATERIAL_SHARE_OF_SPREAD * (spread.all_rows.mean if spread else 1):
        return None
    shares = audit.shares(Question.INCONSISTENT)
    return Suspect(
        step=int(shares.steps[shares.values > 0][0]),
        message="The scorer gives the same answer different scores",
        evidence=[
            f"{fraction_text(tally)} of the sets of identical answers to a prompt got different rewards, "
            f"{number(mean_gap, 2)} apart on average."
        ],
        advice="Check that scores come back in the order of the completions, and that the scorer is not "
        "random and does not time out.",
        metrics=[Question.INCONSISTENT.metric, *case.metrics(Role.REWARD)],
        certainty=Certainty.SHOWN if audit.has_ground_truth else Certainty.LIKELY,
        stands_alone=True,
    )


def _may_mix_prompts(case: Case) -> bool:
    """Tell whether different prompts may have the same text in the dumps, as those with pictures do."""
    group_size = case.setting(Knob.GROUP_SIZE)
    if case.audit.has_ground_truth or not group_size:
        return False
    return median(step.usual_group_size for step in case.audit.by_step.values()) > group_size


def _right_answers_unpaid(case: Case) -> Suspect | None:
    """Suspect a scorer that still fails most of the answers which end in the ground truth.

    Only the later half of the run counts, since a model may at first be right in the wrong format.
    """
    audit = case.audit
    shares = audit.shares(Question.RIGHT_UNPAID)
    if not len(shares):
        return None
    middle_step = int(shares.steps[len(shares) // 2])
    late = audit.tally(Question.RIGHT_UNPAID, middle_step)
    if late.share < _UNPAID_SHARE or audit.tally(Question.RIGHT_UNPAID).count < _FEWEST_UNPAID:
        return None
    if late.share < 1 and _is_learning_or_guessing(case, middle_step):
        return None
    first_step = onset(shares, before=0, after=late.share)
    unpaid = audit.tally(Question.RIGHT_UNPAID, first_step)
    is_never_paid = unpaid.share == 1
    task = case.task_score
    task_evidence = None
    if task is not None and task.step(-1) >= first_step:
        task_evidence = f"{_task_text(case)} averages {number(task.since(first_step).all_rows.mean, 2)}."
    return Suspect(
        step=case.first_step if first_step == shares.first_step else first_step,
        message="The scorer does not pay for right answers",
        evidence=[
            f"{fraction_text(unpaid)} of the answers that end in the ground truth were scored as wrong.",
            task_evidence,
        ],
        advice=f"{_TRY_IT} Look for a comparison of text with a number, a swallowed error, a flipped sign, "
        "or a format that the prompt never asks for.",
        metrics=[
            Question.RIGHT_UNPAID.metric,
            Question.ENDS_IN_TRUTH.metric,
            *([task.metric] if task else []),
        ],
        certainty=Certainty.SHOWN if is_never_paid else Certainty.LIKELY,
    )


def _is_learning_or_guessing(case: Case, from_step: int) -> bool:
    """Tell whether the model is still learning the answer's format, or is right only by chance."""
    task = case.task_score
    if task is not None and task.has_gained:
        return True
    return case.audit.tally(Question.ENDS_IN_TRUTH, from_step).share < _LEAST_SHARE_RIGHT


def _never_above_zero(case: Case) -> Suspect | None:
    """Suspect a flipped sign, if the task's score is always 0 or -1. Scores of 1 and -1 spread wider."""
    task = case.task_score
    if task is None or task.values.max() > 0 or not -0.5 < task.early_mean < 0:
        return None
    spread = case.run.metrics.get(task.metric.removesuffix("mean") + "std")
    if spread is None or not len(spread.finite()):
        return None
    # The early rows are used, since the policy soon learns to avoid the -1.
    early_rows = max(1, len(task) // 3)
    share = -task.values[:early_rows]
    variance_ratio = np.mean(spread.finite().values[:early_rows] ** 2) / np.mean(share * (1 - share))
    if not 1 / _VARIANCE_TOLERANCE < variance_ratio < _VARIANCE_TOLERANCE:
        return None
    return Suspect(
        step=case.first_step,
        message="The sign of the task's score seems to be flipped",
        evidence=[
            f"{_task_text(case)} has never been above 0, and its spread is that of scores of 0 and -1.",
            f"Its mean has gone {from_to(task)}.",
        ],
        advice=f"{_TRY_IT} If -1 is what it gives to a wrong answer, nothing is amiss, and you can mute "
        "this.",
        metrics=[task.metric, *case.metrics(Role.REWARD)],
    )


def _never_scores(case: Case) -> Suspect | None:
    """Suspect a task's score that has always been exactly 0, although the answers seem sound."""
    task = case.task_score
    if task is None or task.values.any() or case.alarm(*SIGNS_OF_A_BROKEN_MODEL):
        return None
    # While other rewards still teach the format, the task may rightly take a while to score at all.
    needed_steps = _FEWEST_STEPS_AT_ZERO if case.alarm(Kind.ZERO_ADVANTAGE) else _STEPS_TO_LEARN_SOMETHING
    if not case.evidence.has_held_throughout(task, task.values == 0, steps=needed_steps):
        return None
    if _are_answers_known_to_be_wrong(case):
        return None
    advice = f"{_TRY_IT} If it works, the prompts are too hard."
    missing = missing_samples_text(case.run)
    if missing:
        advice += f" To tell which from the logs, grpotop needs {missing}."
    return Suspect(
        step=task.step(0),
        message="The scorer never pays for the task",
        evidence=[f"{_task_text(case)} has been exactly 0 in all {count(len(task), 'row')}."],
        advice=advice,
        metrics=[task.metric, *case.metrics(Role.REWARD, Role.LENGTH)],
    )


def _stopped_scoring(case: Case) -> Suspect | None:
    """Suspect a task's score that went straight from its usual level to exactly 0, as the answers did not."""
    task = case.task_score
    length = case.track(Role.LENGTH)
    if task is None or length is None or not task.values.any():
        return None
    first_zero_row = int(np.flatnonzero(task.values)[-1]) + 1
    rows = task.window(_FEWEST_STEPS_AT_ZERO)
    just_before = task.values[max(0, first_zero_row - rows) : first_zero_row]
    if min(len(just_before), len(task) - first_zero_row) < max(FEWEST_ROWS, rows // 2):
        return None
    if np.quantile(just_before, _LOW_QUANTILE) < _WORKING_SCORE:
        return None
    first_step = task.step(first_zero_row)
    change = case.alarm(*set(SIGNS_OF_A_BROKEN_MODEL) - {Kind.REWARD_COLLAPSE})
    if change and change.start_step <= first_step + case.slack:
        return None
    level = number(just_before.mean(), 2)
    return Suspect(
        step=first_step,
        message="The scorer has stopped paying",
        evidence=[
            f"{_task_text(case)} was about {level}, and has been exactly 0 since step {first_step}.",
            "Nothing shows that the answers changed then.",
        ],
        advice=f"{_TRY_IT} Look for a server or a sandbox that has gone down, and for a swallowed error.",
        metrics=[task.metric, length.metric],
    )


def _are_answers_known_to_be_wrong(case: Case) -> bool:
    """Tell whether the dumps show that hardly any answer is right, so that a score of 0 is deserved."""
    right = case.audit.tally(Question.ENDS_IN_TRUTH)
    return right.of > 0 and right.count < _FEWEST_UNPAID


def _scores_fall_by_chance(case: Case) -> Suspect | None:
    """Suspect scores of 0 and 1 that have nothing to do with their prompts, under which nothing is learnt.

    Real prompts differ in difficulty, so whole groups are right or wrong far more often than by chance.
    """
    reward = case.track(Role.REWARD)
    groups = share_of_flat_groups(case.run)
    group_size = case.setting(Knob.GROUP_SIZE)
    if reward is None or groups is None or not group_size or not _is_moving_to_no_avail(case, reward):
        return None
    have_dumps_settled_it = case.audit.tally(Question.INCONSISTENT).of >= _SETS_THAT_CLEAR_THE_SCORER
    if have_dumps_settled_it or len(case.components) > 1 or not _is_pass_or_fail(case, reward):
        return None
    by_chance = float(np.mean(reward.values**group_size + (1 - reward.values) ** group_size))
    seen = float(groups.series.finite().values.mean())
    if by_chance < _LEAST_FLAT_BY_CHANCE or abs(seen - by_chance) > _MOST_EXCESS_OF_FLAT_GROUPS:
        return None
    return Suspect(
        step=case.first_step,
        message="The scores seem to have nothing to do with the answers",
        evidence=[
            f"{percent(seen, 2)} of groups had equal rewards, and scores dealt out at random would give "
            f"{percent(by_chance, 2)}. Prompts that differ in difficulty give far more.",
            f"Reward has gone {from_to(reward)}.",
        ],
        advice="Check that scores come back in the order of the completions. With $SAMPLES, grpotop would "
        "see whether identical answers get different scores.",
        metrics=[reward.metric, groups.metric],
        rests_on=Kind.REWARD_NOT_IMPROVING,
    )


def _is_moving_to_no_avail(case: Case, reward: Track) -> bool:
    """Tell whether reward has had time to rise and has not, though the policy may well have moved."""
    kl = case.track(Role.KL)
    stands_still = kl is not None and kl.late_mean < _MOVED_KL
    is_learning = reward.slope_scores[-1] > 1 or reward.has_gained or case.evidence.validation_rose
    return case.last_step >= _STEPS_TO_LEARN_SOMETHING and not stands_still and not is_learning


def _is_pass_or_fail(case: Case, reward: Track) -> bool:
    """Tell whether rewards are 0 or 1, which gives them the greatest spread that their mean allows."""
    spread = case.track(Role.REWARD_STD)
    success = reward.all_rows.mean
    if spread is None or not 0 < success < 1:
        return False
    return float(np.mean(spread.values**2)) * _VARIANCE_TOLERANCE > success * (1 - success)
