"""Updates that are so large that they damage the policy."""

from msgspec import Struct
from msgspec.structs import replace

from grpotop.analysis.health.case import Case
from grpotop.analysis.health.check import Draft
from grpotop.analysis.health.rule import RUIN, Suspect, rule
from grpotop.analysis.trend import tenth
from grpotop.analysis.windows import first_true
from grpotop.formatting import number
from grpotop.interpret.trainer import trainer_of
from grpotop.model.diagnosis import RootCause
from grpotop.model.finding import Kind
from grpotop.model.series import median
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# A leap of KL or entropy leads to a collapse if it was still going on within this many steps of it, or within
# a tenth of the run so far if that is more.
_LEAD_STEPS = 20
# Sound training takes far more than this many steps to reach this KL for each token.
_EARLY_STEPS = 10
_EARLY_KL = 0.5
# The KL of step 1 must be below this, or else the reference was never the policy.
_KL_BEFORE_ANY_UPDATE = 0.05
# Where no KL is logged, entropy shows the same if it rises by this factor, and by this many nats.
_EARLY_ENTROPY_FACTOR = 2.5
_EARLY_ENTROPY_RISE = 0.6
# With Adam, this rate rewrites any transformer's weights within a few steps. It counts only beside harm.
_RUINOUS_RATE = 2e-3
# A task that has not improved counts as harm after this many steps.
_PATIENCE_STEPS = 30

_DAMAGE_TO_THE_TEXT = (
    Kind.DEGENERATE_TEXT,
    Kind.ZERO_ADVANTAGE,
    Kind.ENTROPY_EXPLOSION,
    Kind.ENTROPY_COLLAPSE,
    Kind.TRUNCATION_HIGH,
    Kind.LENGTH_COLLAPSE,
)


class _Sign(Struct, frozen=True):
    """A sign that the policy leapt or was harmed: when it showed, in which metric, and in what words."""

    step: int
    metric: str
    text: str

    @classmethod
    def of(cls, symptom: Draft) -> "_Sign":
        return cls(symptom.start_step, symptom.metric, f"{symptom.message}.")


@rule(RootCause.LEARNING_RATE_HIGH, symptoms=RUIN, mimics=set(RootCause) - {RootCause.RESUME})
def learning_rate_high(case: Case) -> Suspect | None:
    """Suspect the learning rate if KL or entropy leapt with the updates, and reward suffered."""
    return _leap_in_first_steps(case) or _leap_before_a_collapse(case) or _ruinous_rate(case)


def _leap_in_first_steps(case: Case) -> Suspect | None:
    """Suspect a policy that went very far in its first updates, and is no better for it."""
    leap = _early_kl_leap(case) or _early_entropy_leap(case)
    harm = _harm(case)
    if leap is None or harm is None:
        return None
    collapse = case.alarm(Kind.REWARD_COLLAPSE)
    if collapse and collapse.start_step > leap.step + _LEAD_STEPS + case.slack:
        return None  # The policy outlived the leap, so something else may have brought it down.
    return _suspect(case, [leap, harm])


def _early_kl_leap(case: Case) -> _Sign | None:
    """Find a KL that was large within the first updates, and has stayed so."""
    kl = case.track(Role.KL)
    if kl is None or kl.metric == trainer_of(case.run).summed_kl:
        return None
    early = kl.values[: kl.row(_EARLY_STEPS + 1)]
    if not len(early) or early.max() < _EARLY_KL or kl.all_rows.settled_level < _EARLY_KL:
        return None
    if kl.step(0) <= 1 and early[0] >= _KL_BEFORE_ANY_UPDATE:
        return None  # The reference is another model.
    # In a sparse log, a first row that is already high may mean that too. But it would harm no text.
    if early[0] >= _EARLY_KL and not case.alarm(*_DAMAGE_TO_THE_TEXT):
        return None
    row = first_true(early >= _EARLY_KL)
    text = f"KL from the reference reached {number(early[row], 2)} by step {kl.step(row)}."
    return _Sign(kl.step(first_true(early >= _KL_BEFORE_ANY_UPDATE)), kl.metric, text)


def _early_entropy_leap(case: Case) -> _Sign | None:
    """Find an entropy that the first updates raised several times over, and that stayed up."""
    entropy = case.track(Role.ENTROPY)
    if entropy is None:
        return None
    first = float(entropy.values[0])
    early = entropy.values[: entropy.row(_EARLY_STEPS + 1)]
    has_leapt = early >= max(_EARLY_ENTROPY_FACTOR * first, first + _EARLY_ENTROPY_RISE)
    if not has_leapt.any():
        return None
    row = first_true(has_leapt)
    if median(entropy.values[row : row + _EARLY_STEPS]) < _EARLY_ENTROPY_FACTOR * first:
        return None
    text = f"Entropy went from {number(first, 2)} to {number(early[row], 2)} by step {entropy.step(row)}."
    return _Sign(entropy.step(row), entropy.metric, text)


def _harm(case: Case) -> _Sign | None:
    """Find that reward collapsed, or that the task has made no progress although there was time for some."""
    collapse = case.alarm(Kind.REWARD_COLLAPSE)
    if collapse:
        return _Sign.of(collapse)
    score = case.task_score or case.track(Role.REWARD)
    if score is None or score.has_gained or case.evidence.validation_rose or case.evidence.is_reward_filtered:
        return None
    if case.last_step < _PATIENCE_STEPS and not case.alarm(*_DAMAGE_TO_THE_TEXT):
        return None
    text = f"{case.task_name or 'Reward'} has not risen, and is about {number(score.late_mean, 2)}."
    return _Sign(case.last_step, score.metric, text)


def _leap_before_a_collapse(case: Case) -> Suspect | None:
    collapse = case.alarm(Kind.REWARD_COLLAPSE)
    if collapse is None:
        return None
    symptoms = (case.symptom(Kind.KL_BLOWUP), case.symptom(Kind.ENTROPY_EXPLOSION))
    leaps = [_Sign.of(leap) for leap in symptoms if leap and _leads_to(leap, collapse, case)]
    if not leaps:
        return None
    suspect = replace(_suspect(case, [*leaps, _Sign.of(collapse)]), rests_on=Kind.REWARD_COLLAPSE)
    if collapse.active:
        return suspect
    message = "The updates were too large, and damaged the policy for a while"
    return replace(suspect, message=message, until_step=collapse.end_step)


def _leads_to(leap: Draft, collapse: Draft, case: Case) -> bool:
    """Tell whether a leap came after some updates, and just before a collapse or with it."""
    lead_steps = max(_LEAD_STEPS, tenth(collapse.start_step))
    began_in_time = case.first_step < leap.start_step <= collapse.start_step + case.slack
    return began_in_time and leap.end_step >= collapse.start_step - lead_steps


def _ruinous_rate(case: Case) -> Suspect | None:
    """Suspect a rate that no model survives, if it did harm. A sparse log may not show the leap itself."""
    first_step = case.set_since(Knob.LEARNING_RATE)
    harm = _harm(case)
    upheaval = _damage(case) or _high_kl(case)
    if harm is None or upheaval is None or (_rate_at(case, upheaval.step) or 0) < _RUINOUS_RATE:
        return None
    return _suspect(case, [replace(upheaval, step=min(first_step, upheaval.step)), harm])


def _damage(case: Case) -> _Sign | None:
    damage = case.alarm(*_DAMAGE_TO_THE_TEXT)
    if damage is None or damage.start_step <= 1:  # At step 1, no update has been made.
        return None
    return _Sign.of(damage)


def _high_kl(case: Case) -> _Sign | None:
    kl = case.track(Role.KL)
    if kl is None or kl.all_rows.settled_level < _EARLY_KL or (kl.step(0) <= 1 and kl.values[0] >= _EARLY_KL):
        return None
    step = kl.step(first_true(kl.values >= _EARLY_KL))
    return _Sign(step, kl.metric, f"KL from the reference had passed {_EARLY_KL} by step {step}.")


def _rate_at(case: Case, step: int) -> float | None:
    """Return the learning rate at or just after a step, from the log or else from the settings."""
    rate = case.track(Role.LEARNING_RATE)
    if rate is None or not rate.values.any():
        return case.setting(Knob.LEARNING_RATE)
    return float(rate.values[min(rate.row(step), len(rate) - 1)])


def _suspect(case: Case, signs: list[_Sign]) -> Suspect:
    step = min(sign.step for sign in signs)
    rate = _rate_at(case, step)
    rate_text = None if rate is None else f"The learning rate was {number(rate, 2)} at step {step}."
    collapse = case.alarm(Kind.REWARD_COLLAPSE)
    return Suspect(
        step=step,
        message="The updates are too large, and are damaging the policy",
        evidence=[*(sign.text for sign in signs), rate_text],
        advice="Lower $LEARNING_RATE.",
        metrics=[sign.metric for sign in signs],
        spoils_checkpoints=collapse is not None and collapse.active,
    )
