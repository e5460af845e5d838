"""The check for NaN and infinity."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from grpotop.analysis.health.check import Advice, Draft, Witness, check
from grpotop.analysis.health.checks.reward_collapse import AFTERMATH, INSTABILITY
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.formatting import number
from grpotop.interpret.trainer import run_setting
from grpotop.model.finding import Kind, Severity
from grpotop.model.run import Run
from grpotop.model.series import Ints, Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# Components are left out, because one is NaN whenever its function applies to no sample.
_MUST_BE_FINITE = (Role.LOSS, Role.GRAD_NORM, Role.KL, Role.REWARD, Role.ENTROPY)
# The finding is active while one of this many last rows is not finite.
_RECENT_ROWS = 3
# The fp16 loss scaler is allowed this many overflows while it finds its scale at the start.
_FIRST_OVERFLOWS = 10
# After that, it is allowed one overflow in this many rows.
_ROWS_PER_LATER_OVERFLOW = 50

_LOSS_SCALER = Advice("The fp16 loss scaler skips such steps. A few are harmless.")
_WEIGHTS_UNHARMED = Advice(
    "The loss and the gradient are finite, so the weights are not harmed. Look for an overflow, or an empty "
    "mask, where this value is computed."
)


class _BrokenMetric(Struct, frozen=True):
    """A metric, and the rows at which it is not finite."""

    role: Role
    name: str
    series: Series
    rows: Ints

    @property
    def first_step(self) -> int:
        return int(self.series.steps[self.rows[0]])

    @property
    def last_step(self) -> int:
        return int(self.series.steps[self.rows[-1]])

    @property
    def is_recent(self) -> bool:
        return bool(self.rows[-1] >= len(self.series) - _RECENT_ROWS)

    @property
    def is_rare(self) -> bool:
        """Tell whether the non-finite rows are few enough for the fp16 loss scaler to explain them."""
        expected_overflows = _FIRST_OVERFLOWS + len(self.series) / _ROWS_PER_LATER_OVERFLOW
        return len(self.rows) < min(expected_overflows, len(self.series) / 2)


@check(
    Kind.NON_FINITE,
    priority=100,
    companions={*INSTABILITY, Kind.REWARD_COLLAPSE},
    consequences=AFTERMATH,
    needs_rl=False,
)
def non_finite(evidence: Evidence) -> Iterator[Draft]:
    """Find a loss, gradient norm, KL, reward or entropy that is NaN or infinite."""
    if not any(evidence.has(role) for role in _MUST_BE_FINITE):
        raise SkippedError("no loss, gradient norm, KL, reward or entropy was recognised")
    broken = _broken_metrics(evidence.run)
    if not broken:
        return
    earliest = min(broken, key=lambda metric: metric.first_step)
    is_active = any(metric.is_recent for metric in broken)

    severity = Severity.WARNING
    if _is_only_fp16_overflow(evidence.run, broken):
        severity = Severity.NOTE
        advice = _LOSS_SCALER
    elif _are_weights_unharmed(evidence, broken):
        advice = _WEIGHTS_UNHARMED
    else:
        advice = _advice_for_harmed_weights(earliest, is_active=is_active)
        if is_active:
            severity = Severity.CRITICAL
    yield Draft(
        metric=earliest.name,
        start_step=earliest.first_step,
        end_step=max(metric.last_step for metric in broken),
        active=is_active,
        severity=severity,
        message=_message(earliest, broken),
        advice=advice,
    )


def _broken_metrics(run: Run) -> list[_BrokenMetric]:
    broken = []
    for role in _MUST_BE_FINITE:
        series = run.series(role)
        rows = np.flatnonzero(~np.isfinite(series.values))
        if len(rows):
            broken.append(_BrokenMetric(role, run.roles.names[role], series, rows))
    return broken


def _is_only_fp16_overflow(run: Run, broken: list[_BrokenMetric]) -> bool:
    """Tell whether the run uses fp16, and only has the few gradient overflows that are normal there."""
    if run_setting(run, Knob.FP16) is not True:
        return False
    return all(metric.role is Role.GRAD_NORM and metric.is_rare for metric in broken)


def _are_weights_unharmed(evidence: Evidence, broken: list[_BrokenMetric]) -> bool:
    """Tell whether a gradient norm is logged, and both it and the loss have always been finite."""
    if not evidence.has(Role.GRAD_NORM):
        return False
    return not any(metric.role in (Role.LOSS, Role.GRAD_NORM) for metric in broken)


def _message(earliest: _BrokenMetric, broken: list[_BrokenMetric]) -> str:
    first_value = earliest.series.values[earliest.rows[0]]
    message = (
        f"{earliest.name} is {number(first_value)} at step {earliest.first_step}, "
        f"and not finite in {len(earliest.rows)} of {len(earliest.series)} rows"
    )
    others = [metric.name for metric in broken if metric.name != earliest.name]
    if others:
        message += f"; so is {', '.join(others)}"
    return message


def _advice_for_harmed_weights(earliest: _BrokenMetric, *, is_active: bool) -> Advice:
    if earliest.rows[0] == 0:  # No update had been made, so training is not to blame.
        text = "Check the precision, the attention kernel and the reward's values."
        return Advice(text, spoils_checkpoints=is_active)
    if not is_active:
        return Advice("It has passed, but see how reward went on.")
    text = "Check the samples for gibberish. If the run uses fp16, overflow is the usual cause."
    return Advice(text, told_by=(Witness.SAMPLES, Witness.SAMPLER_GAP, Witness.KL), spoils_checkpoints=True)
