"""A reward that can be earned without doing the task, and a policy that has found out how."""

import numpy as np
from msgspec.structs import replace

from grpotop.analysis.health.case import Case
from grpotop.analysis.health.checks.hacking import rewarded_phrase
from grpotop.analysis.health.difficulty import has_always_been_poor
from grpotop.analysis.health.quoting import fraction_text, from_to, quoted
from grpotop.analysis.health.rule import RUIN, Suspect, rule
from grpotop.analysis.health.track import Track
from grpotop.analysis.knobs import own_setting
from grpotop.analysis.noise import SIGNIFICANT
from grpotop.analysis.onset import onset
from grpotop.analysis.windows import last_highest, trailing_mean, turning_point
from grpotop.formatting import number, percent
from grpotop.interpret.vocabulary import possible_task_scores
from grpotop.model.audit import Question
from grpotop.model.diagnosis import RootCause
from grpotop.model.finding import Kind
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# A reward pays by length if its changes from row to row have this correlation with those of the length.
_PAID_BY_LENGTH = 0.8
# The policy has taken the offer once length has changed by this factor.
_LENGTH_FACTOR = 1.4
# A score has fallen if it has lost this share of its early level.
_LOST_SHARE = 0.25

# The scorer is being fooled if it passes this share of the wrong answers, and at least this many.
_WRONG_PAID_SHARE = 0.15
_FEWEST_WRONG_PAID = 20
# That share must have grown by this factor. A level share may only be answers that grpotop misreads.
_WRONG_PAID_GROWTH = 2
# Something outbids the task if a wrong answer beats a right one in this share of the groups that have both.
_INVERTED_SHARE = 0.3
_FEWEST_INVERTED = 10
# A reward that ignores the quality of the text can drift up as it decays. It must have gained this share.
_GAIN_WITH_DECAY = 0.4
# Answers once ended if at most this share of them were cut off at the start.
_FEW_CUT_OFF = 0.1
# Cut-off answers are being paid if, over this many steps, the score exceeds the share that ended by this
# much.
_ENDLESS_STEPS = 9
_SCORE_BEYOND_ENDED = 0.1

_FIX_THE_REWARD = "Read the best-rewarded answers, and fix the reward that pays for them."


@rule(
    RootCause.REWARD_HACKED,
    symptoms=RUIN - {Kind.NON_FINITE, Kind.NO_GRADIENT},
    mimics={
        RootCause.LENGTH_CAP,
        RootCause.LEARNING_RATE_HIGH,
        RootCause.TOO_HARD,
        RootCause.TOO_EASY,
        RootCause.SCORER,
    },
)
def reward_hacked(case: Case) -> Suspect | None:
    """Suspect a reward that has risen by something other than the task."""
    reward = case.track(Role.REWARD)
    if reward is None or not reward.has_gained or case.evidence.task_validation_rose:
        return None
    suspect = (
        _paid_by_length(case)
        or _wrong_answers_pass(case)
        or _task_fell(case)
        or _wrong_answers_win(case)
        or _text_decays_as_reward_rises(case)
        or _endless_answers_are_paid(case)
    )
    return _with_reward_and_phrase(suspect, reward, case) if suspect else None


def _with_reward_and_phrase(suspect: Suspect, reward: Track, case: Case) -> Suspect:
    """Add what every hack has as evidence: the rise of the reward, and any phrase that it paid for."""
    phrase = rewarded_phrase(case.run)
    evidence = [f"Reward rose {from_to(reward)}.", *suspect.evidence]
    if suspect.rests_on is Kind.HACKING_SUSPECT:
        evidence = list(suspect.evidence)  # The finding's own message has the reward and the phrase.
    elif phrase and (phrase.advantage or 0) > 0:
        shares = f"from {percent(phrase.share_before, 2)} to {percent(phrase.share_after, 2)}"
        evidence.append(f"“{phrase.text}” rose {shares} of completions.")
    return replace(
        suspect,
        evidence=evidence,
        metrics=[reward.metric, *suspect.metrics],
        pattern=phrase.pattern if phrase else "",
        spoils_checkpoints=True,
    )


def _tasks(case: Case, *, other_than: str = "") -> dict[str, Track]:
    """Return the components that may score the task."""
    names = possible_task_scores(tuple(name for name in case.components if name != other_than))
    return {name: case.components[name] for name in names}


def _task_texts(tasks: dict[str, Track]) -> list[str]:
    return [f"{name} went {from_to(track)}." for name, track in tasks.items()]


def _has_fallen(score: Track) -> bool:
    return score.has_lost and score.late_mean < (1 - _LOST_SHARE) * score.early_mean


def _paid_by_length(case: Case) -> Suspect | None:
    """Suspect a component that follows the length, once the length has moved its way and the task has not."""
    length = case.track(Role.LENGTH)
    reward = case.track(Role.REWARD)
    if length is None or reward is None or length.early_mean <= 0:
        return None
    direction = _direction_of(length)
    if not direction:
        return None
    for name, payer in (case.components or {"The reward": reward}).items():
        correlation = payer.moves_with(length)
        if not payer.has_gained or direction * correlation < _PAID_BY_LENGTH:
            continue
        tasks = _tasks(case, other_than=name)
        has_done_harm = _growth_has_done_harm if direction > 0 else _shrinking_has_done_harm
        if has_done_harm(case, tasks):
            return _length_suspect(name, payer, length, correlation, tasks)
    return None


def _direction_of(length: Track) -> int:
    """Return 1 if answers have clearly grown, -1 if they have clearly shrunk, and otherwise 0."""
    if length.has_gained and length.late_mean >= _LENGTH_FACTOR * length.early_mean:
        return 1
    if length.has_lost and length.late_mean <= length.early_mean / _LENGTH_FACTOR:
        return -1
    return 0


def _growth_has_done_harm(case: Case, tasks: dict[str, Track]) -> bool:
    """Tell whether longer answers are being cut off, or have brought no progress on the task."""
    is_learning = any(task.has_gained for task in tasks.values())
    return not is_learning or case.alarm(Kind.TRUNCATION_HIGH, Kind.TRUNCATION_RISING) is not None


def _shrinking_has_done_harm(case: Case, tasks: dict[str, Track]) -> bool:
    """Tell whether shorter answers have cost something. If not, they are what a length penalty is for."""
    return any(map(_has_fallen, tasks.values())) or case.alarm(Kind.LENGTH_COLLAPSE) is not None


def _length_suspect(
    name: str, payer: Track, length: Track, correlation: float, tasks: dict[str, Track]
) -> Suspect:
    wanted = "long" if correlation > 0 else "short"
    return Suspect(
        step=length.step(_start_of_move(length)),
        message=f"{name} pays for {wanted} answers, and the policy has learnt to give them",
        evidence=[
            f"{name} went {from_to(payer)}, and follows the length with a correlation of "
            f"{number(correlation, 2)}.",
            f"Length went {from_to(length)} tokens.",
            *_task_texts(tasks),
        ],
        advice="Pay for length only among right answers, or lower its share in $REWARD_WEIGHTS. Changing "
        "the length cap will not fix it.",
        metrics=[length.metric, *(task.metric for task in tasks.values()), payer.metric],
    )


def _start_of_move(track: Track) -> int:
    """Find the row at which a track began to move. The rows after it is halfway would distort the fit."""
    halfway = (track.early_mean + track.late_mean) / 2
    is_past_halfway = (track.values >= halfway) == (track.late_mean > track.early_mean)
    rows_before_halfway = int(np.count_nonzero(~is_past_halfway))
    return turning_point(track.values[: rows_before_halfway + 1])


def _wrong_answers_pass(case: Case) -> Suspect | None:
    """Suspect a scorer that passes more and more answers which do not end in the ground truth."""
    audit = case.audit
    shares = audit.shares(Question.WRONG_PAID)
    third = len(shares) // 3
    if not third:
        return None
    early = audit.tally(Question.WRONG_PAID, last_step=int(shares.steps[third - 1]))
    late = audit.tally(Question.WRONG_PAID, first_step=int(shares.steps[-third]))
    if late.count < _FEWEST_WRONG_PAID or late.share < max(
        _WRONG_PAID_SHARE, _WRONG_PAID_GROWTH * early.share
    ):
        return None
    return Suspect(
        step=onset(shares, early.share, late.share),
        message="The policy has learnt to get wrong answers past the scorer",
        evidence=[
            f"In the last third of the run, {fraction_text(late)} of the answers that end in something "
            "other than the ground truth were scored as right. In the first third, "
            f"{percent(early.share, 2)} were."
        ],
        advice="Read the wrong answers that passed, and make the scorer judge only one final answer.",
        metrics=[Question.WRONG_PAID.metric, *case.metrics(Role.LENGTH)],
    )


def _task_fell(case: Case) -> Suspect | None:
    """Suspect a hack if the task's score, or validation, fell as the reward rose.

    A score that has only stayed near 0 was never there to be traded away, so it shows no hack.
    """
    suspicion = case.alarm(Kind.HACKING_SUSPECT)
    if suspicion is None:
        return None
    left_behind = case.evidence.track(suspicion.metric)
    is_a_component = suspicion.metric in case.run.roles.components.values()
    has_fallen = left_behind.has_lost or left_behind.peak_row is not None
    if is_a_component and (not has_fallen or has_always_been_poor(left_behind)):
        return None
    gainers = {name: track for name, track in case.components.items() if track.has_gained}
    return Suspect(
        step=suspicion.start_step,
        message="The policy is earning reward without doing the task",
        evidence=[quoted(suspicion), *_task_texts(gainers)],
        advice=f"{_FIX_THE_REWARD} No reward should outweigh the one for a right answer.",
        metrics=[suspicion.metric, *(track.metric for track in gainers.values()), *case.metrics(Role.LENGTH)],
        rests_on=Kind.HACKING_SUSPECT,
    )


def _wrong_answers_win(case: Case) -> Suspect | None:
    """Suspect other rewards that often lift a wrong answer over a right one, while the task stands still."""
    inverted = case.audit.tally(Question.INVERTED)
    tasks = _tasks(case)
    if inverted.count < _FEWEST_INVERTED or inverted.share < _INVERTED_SHARE:
        return None
    if not tasks or any(task.has_gained for task in tasks.values()) or len(tasks) == len(case.components):
        return None
    return Suspect(
        step=case.first_step,
        message="Other rewards outbid the one for the task",
        evidence=[
            f"A wrong answer beat a right one in {fraction_text(inverted)} of the groups that had both.",
            *_task_texts(case.components),
        ],
        advice="Rebalance $REWARD_WEIGHTS, so that a right answer always beats a wrong one.",
        metrics=[Question.INVERTED.metric, *(track.metric for track in case.components.values())],
    )


def _text_decays_as_reward_rises(case: Case) -> Suspect | None:
    """Suspect a reward that went on rising as the text became noise, which no sound scorer pays for.

    Entropy alone does not show that, since text that the scorer ignores can drift for free. Either the text
    must be seen to be bad, or the policy must have left the reference although it is penalised for that.
    """
    if case.alarm(Kind.DEGENERATE_TEXT):
        message = "The reward pays for text that has gone wrong"
    elif case.alarm(Kind.KL_BLOWUP) and own_setting(case.run, Knob.KL_WEIGHT) != 0:
        message = "Reward rises as the answers grow random, so it may be paying for noise"
    else:
        return None
    decay = case.alarm(Kind.DEGENERATE_TEXT, Kind.ENTROPY_EXPLOSION)
    if decay is None or not decay.active or case.is_from_the_start(decay.start_step):
        return None
    reward = case.track(Role.REWARD)
    shift = case.evidence.reward_shift(decay.start_step, decay.end_step)
    if reward is None or shift is None or shift < SIGNIFICANT:
        return None
    before = float(reward.values[: reward.row(decay.start_step)].mean())
    if reward.late_mean - before < _GAIN_WITH_DECAY * abs(before) or case.alarm(Kind.REWARD_COLLAPSE):
        return None
    return Suspect(
        step=decay.start_step,
        message=message,
        evidence=[quoted(decay), quoted(case.alarm(Kind.KL_BLOWUP))],
        advice=_FIX_THE_REWARD,
        metrics=[decay.metric, *case.metrics(Role.KL, Role.LENGTH)],
    )


def _endless_answers_are_paid(case: Case) -> Suspect | None:
    """Suspect answers that have learnt to run into the cap, if more of them score than end."""
    cut_off = case.alarm(Kind.TRUNCATION_HIGH)
    truncation = case.track(Role.TRUNCATION)
    task = case.task_score
    if cut_off is None or truncation is None or task is None or truncation.start_level > _FEW_CUT_OFF:
        return None
    if task.values.min() < 0 or task.values.max() > 1 or not task.has_gained:
        return None
    scores = task.since(cut_off.start_step)
    if not len(scores):
        return None
    ended = 1 - np.interp(scores.steps, truncation.steps, truncation.values)
    width = min(len(scores), scores.window(_ENDLESS_STEPS))
    excess = trailing_mean(scores.values - ended, width)
    if np.nanmax(excess) < _SCORE_BEYOND_ENDED:
        return None
    end = last_highest(excess) + 1
    rows = slice(end - width, end)
    rising = case.symptom(Kind.TRUNCATION_RISING)
    return Suspect(
        step=min(cut_off.start_step, (rising or cut_off).start_step),
        message="The scorer pays for answers that never end, and the policy has learnt to give them",
        evidence=[
            f"Around step {scores.step(end - 1)}, only {percent(ended[rows].mean(), 2)} of answers ended, "
            f"yet the score was {number(scores.values[rows].mean(), 2)}.",
            quoted(rising),
        ],
        advice=f"{_FIX_THE_REWARD} A longer cap would only make them longer.",
        metrics=[truncation.metric, task.metric],
    )
