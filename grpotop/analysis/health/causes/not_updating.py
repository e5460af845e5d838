"""The causes of a policy that stands still: no learning rate, no gradient, or a KL penalty that holds it."""

import numpy as np

from grpotop.analysis.health.case import Case
from grpotop.analysis.health.quoting import flat_reward_text, quoted
from grpotop.analysis.health.rule import Suspect, rule
from grpotop.analysis.health.track import Track
from grpotop.analysis.knobs import own_setting
from grpotop.formatting import count, number
from grpotop.interpret.trainer import trainer_of
from grpotop.model.diagnosis import Certainty, RootCause
from grpotop.model.finding import Kind
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# A schedule may begin or end at 0, so the rate must have been 0 for this many steps.
_FEWEST_STEPS_AT_ZERO = 4
# A rate has all but run out once it is below this share of its peak, for this share of the run. A cosine
# schedule spends 6% of a run there.
_SPENT_SHARE_OF_PEAK = 0.01
_SPENT_SHARE_OF_RUN = 0.25
# Adam moves a weight by about the rate at each step. At this rate, that is lost in the rounding of a float32.
_RATE_THAT_ROUNDS_AWAY = 1e-8
# The lowest rates in published recipes are a few times this one.
_TINY_RATE = 1e-7
# Whatever the rate is, a policy with this KL has moved.
_MOVED_KL = 2e-3
# A notebook's table keeps this many decimals, and some consoles keep fewer.
_DECIMALS_OF_A_TABLE = 6

# By each number of updates, any policy that is learning has gone further from its reference than this KL.
_LEAST_KL_BY_UPDATES = {5: 1e-7, 20: 1e-6, 40: 2e-5}
# A warm-up excuses that, until it has taken this share of the run.
_LONGEST_WARM_UP_SHARE = 0.4
# Steps count as updates only if at least this share of them had a gradient.
_LEAST_SHARE_WITH_GRADIENT = 0.5

# Usual KL coefficients are from 0 to 0.1. One of this size can outweigh a reward of about 1.
_HUGE_KL_WEIGHT = 0.5
# Its hold shows after this many steps, as a KL that has stayed below this.
_FEWEST_HELD_STEPS = 10
_HELD_KL = 0.03

_CHECK_TRAINABLE = (
    "Check that the weights that should learn are not frozen: count the parameters with requires_grad, and "
    "see that the optimiser has them."
)


@rule(
    RootCause.NOT_UPDATING,
    symptoms={Kind.REWARD_NOT_IMPROVING, Kind.NO_GRADIENT, Kind.GRAD_SPIKE},
    warning=r"requires?[_ ]grad|gradients will be none|trainable|frozen|skipping (?:the )?(?:update|step)",
)
def not_updating(case: Case) -> Suspect | None:
    """Suspect anything that keeps the updates from moving the policy."""
    return (
        _rate_is_zero(case)
        or _kl_stays_at_zero(case)
        or _rate_is_tiny(case)
        or _gradient_is_zero(case)
        or _held_by_the_penalty(case)
    )


def _rate_is_zero(case: Case) -> Suspect | None:
    """Suspect a logged learning rate that has been 0, or nearly so, for several steps up to the last."""
    rate = case.track(Role.LEARNING_RATE)
    if rate is None:
        return None
    peak = float(rate.values.max())
    if peak <= 0 and (_may_be_rounded_to_zero(case) or case.evidence.reward_rose):
        return None
    last_working_row = int(np.flatnonzero(rate.values > _SPENT_SHARE_OF_PEAK * peak).max(initial=-1))
    if last_working_row == len(rate) - 1:
        return None
    spent = rate.episode_from_row(last_working_row + 1)
    steps_at_zero = int(np.count_nonzero(spent.values == 0) - 1) * rate.logging_interval + 1
    run_length = case.run.progress.max_steps or case.last_step
    is_long_spent = spent.last_step - spent.first_step >= max(
        _SPENT_SHARE_OF_RUN * run_length, _FEWEST_STEPS_AT_ZERO
    )
    if rate.values[-1] == 0 and steps_at_zero >= _FEWEST_STEPS_AT_ZERO:
        spent = spent.from_first_where(rate.values == 0)
        level = "0"
    elif is_long_spent:
        level = f"below {number(_SPENT_SHARE_OF_PEAK * peak, 2)}"
    else:
        return None

    evidence = f"{rate.metric} has been {level} since step {spent.first_step}"
    advice = "Set $LEARNING_RATE above 0, and check that its schedule does not multiply it by 0."
    if peak > 0:
        evidence += f", down from {number(peak, 2)}"
        advice = (
            "Fix the schedule of the learning rate. It ends too soon, so check how many steps it was "
            "built for."
        )
    return Suspect(
        step=spent.first_step,
        message="The learning rate is 0, so nothing is learnt"
        if level == "0"
        else "The learning rate has run out",
        evidence=[f"{evidence}.", flat_reward_text(case, spent.first_step)],
        advice=advice,
        metrics=case.metrics(Role.LEARNING_RATE, Role.REWARD),
        certainty=Certainty.SHOWN,
        stands_alone=True,
    )


def _may_be_rounded_to_zero(case: Case) -> bool:
    """Tell whether the log keeps so few decimals that a real learning rate or KL could be printed as 0."""
    if case.setting(Knob.LEARNING_RATE) == 0:
        return False
    for role in (Role.LEARNING_RATE, Role.KL, Role.GRAD_NORM, Role.LOSS, Role.ENTROPY):
        values = case.run.series(role).finite().values
        if (values != values.round(_DECIMALS_OF_A_TABLE)).any():
            return False
    return True


def _kl_stays_at_zero(case: Case) -> Suspect | None:
    """Suspect a KL that is still about 0 after several updates that had a gradient."""
    kl = case.track(Role.KL)
    if kl is None or not _is_kl_measured(case, kl) or not _has_gradients(case) or _is_warming_up(case):
        return None
    updates = kl.step(-1) - 1
    limit = max((limit for needed, limit in _LEAST_KL_BY_UPDATES.items() if updates >= needed), default=0)
    level = float(np.abs(kl.values[len(kl) // 2 :]).mean())
    if level >= limit or _is_learning(case):
        return None

    rate = _peak_rate(case)
    rate_text = None if rate is None else f"The learning rate has been at most {number(rate, 2)}."
    if rate is not None and rate <= _TINY_RATE:
        advice = "Raise $LEARNING_RATE, and check that no warm-up or schedule holds it down."
    else:
        advice = (
            f"{_CHECK_TRAINABLE} If they are trainable, $LEARNING_RATE is too low for this model and its "
            "precision."
        )
    return Suspect(
        step=case.first_step,
        message="The updates are not moving the policy",
        evidence=[
            f"After {count(updates, 'update')}, KL from the reference is only {number(level, 2)}.",
            rate_text,
            flat_reward_text(case),
        ],
        advice=advice,
        metrics=case.metrics(Role.KL, Role.REWARD, Role.LEARNING_RATE),
    )


def _is_kl_measured(case: Case, kl: Track) -> bool:
    """Tell whether a KL of 0 means anything. Some trainers log one although they have no reference model."""
    if kl.values.any():
        return not _may_be_rounded_to_zero(case)
    is_penalised = trainer_of(case.run).kl_needs_weight and bool(case.setting(Knob.KL_WEIGHT))
    return is_penalised and not _may_be_rounded_to_zero(case)


def _has_gradients(case: Case) -> bool:
    norms = case.track(Role.GRAD_NORM)
    return norms is not None and float(np.mean(norms.values > 0)) >= _LEAST_SHARE_WITH_GRADIENT


def _is_warming_up(case: Case) -> bool:
    """Tell whether the learning rate is still rising, and the run is young enough for that to be normal."""
    rate = case.track(Role.LEARNING_RATE)
    if rate is None or (case.run.progress.fraction or 0) >= _LONGEST_WARM_UP_SHARE:
        return False
    return len(rate) < 2 or rate.values[-1] > rate.values[len(rate) // 2 - 1]


def _is_learning(case: Case) -> bool:
    reward = case.track(Role.REWARD)
    return (reward is not None and reward.rose) or case.evidence.validation_rose


def _peak_rate(case: Case) -> float | None:
    """Return the highest learning rate that was logged, or else the one in the settings."""
    rate = case.track(Role.LEARNING_RATE)
    if rate is not None and rate.values.any():
        return float(rate.values.max())
    return case.setting(Knob.LEARNING_RATE)


def _rate_is_tiny(case: Case) -> Suspect | None:
    """Suspect a rate that cannot change the weights, or a very low one under which reward goes nowhere."""
    rate = _peak_rate(case)
    if rate is None or _is_warming_up(case) or _is_learning(case):
        return None
    limit = _TINY_RATE if case.symptom(Kind.REWARD_NOT_IMPROVING) else _RATE_THAT_ROUNDS_AWAY
    kl = case.track(Role.KL)
    if rate > limit or (kl is not None and kl.late_mean >= _MOVED_KL):
        return None
    return Suspect(
        step=case.set_since(Knob.LEARNING_RATE),
        message="The learning rate is too low to move the policy",
        evidence=[f"The learning rate has been at most {number(rate, 2)}.", flat_reward_text(case)],
        advice="Raise $LEARNING_RATE, and check that no warm-up or schedule holds it down.",
        metrics=case.metrics(Role.LEARNING_RATE, Role.REWARD),
    )


def _gradient_is_zero(case: Case) -> Suspect | None:
    no_gradient = case.alarm(Kind.NO_GRADIENT)
    if no_gradient is None:
        return None
    # Masking of cut-off answers, and a correction for the sampler, can each take the whole gradient away.
    is_masking_off = own_setting(case.run, Knob.MASK_TRUNCATED) is False
    return Suspect(
        step=no_gradient.start_step,
        message="No gradient reaches the weights",
        evidence=[quoted(no_gradient)],
        advice=f"{_CHECK_TRAINABLE} Then check that nothing masks the whole loss.",
        metrics=case.metrics(Role.GRAD_NORM, Role.REWARD),
        rests_on=Kind.NO_GRADIENT,
        until_step=None if no_gradient.active else no_gradient.end_step,
        stands_alone=is_masking_off and not case.alarm(Kind.SAMPLER_MISMATCH),
    )


def _held_by_the_penalty(case: Case) -> Suspect | None:
    """Suspect a huge KL coefficient, if the policy has stayed by its reference and reward has not risen."""
    weight = case.setting(Knob.KL_WEIGHT)
    kl = case.track(Role.KL)
    if weight is None or weight < _HUGE_KL_WEIGHT or kl is None:
        return None
    first_step = case.set_since(Knob.KL_WEIGHT)
    kl = kl.since(first_step)
    reward = case.track(Role.REWARD)
    if not len(kl) or kl.step(-1) - first_step < _FEWEST_HELD_STEPS or kl.all_rows.settled_level > _HELD_KL:
        return None
    if not kl.values.any() or (reward is not None and reward.since(first_step).rose):
        return None
    return Suspect(
        step=first_step,
        message="The KL penalty holds the policy at its reference",
        evidence=[
            f"{case.setting_text(Knob.KL_WEIGHT)}, where 0 to 0.1 is usual.",
            f"KL has stayed at about {number(kl.all_rows.settled_level, 2)}.",
            flat_reward_text(case, first_step),
        ],
        advice="Lower $KL_WEIGHT.",
        metrics=case.metrics(Role.KL, Role.REWARD),
    )
