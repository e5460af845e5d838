"""What looks like a fault in a GRPO run, and is not. Each remark is made only where its reason holds."""

from collections.abc import Collection, Iterable

import numpy as np

from grpotop.analysis.summary import ZERO_CLIP
from grpotop.interpret.trainer import run_setting, trainer_of
from grpotop.model.diagnosis import RootCause
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_KINDS_THAT_STOP_LEARNING = (Kind.NO_GRADIENT, Kind.ZERO_ADVANTAGE, Kind.NON_FINITE)
# A run is being updated if one of this many last rows has a gradient. It is our own choice.
_RECENT_ROWS = 20


def what_is_normal(run: Run, findings: Iterable[Finding], causes: Collection[RootCause]) -> tuple[str, ...]:
    """List remarks on values that look wrong but are normal in GRPO, such as a loss of 0.

    A run that has stopped learning gets none, because there the same values may be symptoms.
    """
    if Role.REWARD not in run.roles.names or RootCause.NOT_UPDATING in causes or _is_stuck(run, findings):
        return ()
    remarks = (_loss_remark(run), _clip_remark(run), _kl_remark(run))
    return tuple(remark for remark in remarks if remark)


def _is_stuck(run: Run, findings: Iterable[Finding]) -> bool:
    """Tell whether a run has stopped learning, going by its findings or by its latest gradient norms."""
    for finding in findings:
        is_active_alarm = finding.active and finding.severity > Severity.NOTE
        if is_active_alarm and finding.kind in _KINDS_THAT_STOP_LEARNING:
            return True
    norms = run.series(Role.GRAD_NORM).values[-_RECENT_ROWS:]
    has_gradient = np.isfinite(norms) & (norms > 0)
    return len(norms) > 0 and not has_gradient.any()


def _loss_remark(run: Run) -> str | None:
    """Explain a loss of 0 or below, if the run has one."""
    losses = run.series(Role.LOSS).values
    # A loss of exactly 0 is known to be harmless only where a gradient is logged beside it.
    is_zero_with_gradient = (losses == 0).any() and Role.GRAD_NORM in run.roles.names
    if is_zero_with_gradient or (losses < 0).any():
        return "A loss of 0 or below: advantages cancel in its value, but not in its gradient."
    return None


def _clip_remark(run: Run) -> str | None:
    """Explain a clip ratio that is always 0, if the run has one."""
    clip = run.series(Role.CLIP)
    if clip and not clip.values.any():
        return f"A clip ratio of 0. {ZERO_CLIP}"
    return None


def _kl_remark(run: Run) -> str | None:
    """Explain a KL that is missing or always 0, for a trainer that measures KL only while it is penalised."""
    trainer = trainer_of(run)
    if not trainer.kl_needs_weight or run.series(Role.KL).values.any():
        return None
    name = trainer.knobs[Knob.KL_WEIGHT]
    weight = run_setting(run, Knob.KL_WEIGHT)
    if weight == 0:
        return f"No KL: with {name}=0 there is no reference model to measure it against."
    # A checkpoint records every metric, so a KL that is missing there was never logged. Any other file may
    # simply omit it.
    logs_no_kl = run.checkpoints_only and Role.KL not in run.roles.names
    if weight is None and logs_no_kl:
        return f"No KL: {trainer.name} logs none while {name} is 0, so {name} is probably 0."
    return None
