"""What looks like a fault in a GRPO run, and is not. Each remark is made only where its reason holds."""

from collections.abc import Iterable

import numpy as np

from grpotop.analysis.summary import ZERO_CLIP
from grpotop.interpret.trainer import run_setting, trainer_of
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_NOT_LEARNING = (Kind.NO_GRADIENT, Kind.ZERO_ADVANTAGE, Kind.NON_FINITE)


def what_is_normal(run: Run, findings: Iterable[Finding]) -> tuple[str, ...]:
    is_stuck = any(
        one.kind in _NOT_LEARNING and one.active and one.severity > Severity.NOTE for one in findings
    )
    norms = run.series(Role.GRAD_NORM).values[-20:]
    if (
        Role.REWARD not in run.roles.names
        or is_stuck
        or (len(norms) and not np.any(np.isfinite(norms) & (norms > 0)))
    ):
        return ()
    remarks = []
    loss, clip = run.series(Role.LOSS), run.series(Role.CLIP)
    if (loss.values < 0).any() or ((loss.values == 0).any() and len(norms)):
        remarks.append("A loss of 0 or below: advantages cancel in its value, but not in its gradient.")
    if len(clip) and not clip.values.any():
        remarks.append(f"A clip ratio of 0. {ZERO_CLIP}")
    trainer = trainer_of(run)
    weight = run_setting(run, Knob.KL_WEIGHT)
    if trainer.kl_needs_weight and not run.series(Role.KL).values.any():
        name = trainer.knobs[Knob.KL_WEIGHT]
        if weight == 0:
            remarks.append(f"No KL: with {name}=0 there is no reference model to measure it against.")
        elif weight is None and run.checkpoints_only and Role.KL not in run.roles.names:
            # A checkpoint has every metric. Any other file may merely have left this one out.
            remarks.append(f"No KL: {trainer.name} logs none while {name} is 0, so {name} is probably 0.")
    return tuple(remarks)
