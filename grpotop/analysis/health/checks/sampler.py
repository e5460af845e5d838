"""The check that the sampler and the trainer give the same tokens the same probabilities."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, check
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.track import episode_to_report, lasting_severity
from grpotop.analysis.health.windows import trailing_median
from grpotop.formatting import number
from grpotop.interpret.trainer import trainer_of
from grpotop.model.finding import Kind
from grpotop.model.series import Floats, Mask
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob


@dataclass(frozen=True)
class _Bounds:
    low: float = -math.inf
    high: float = math.inf

    def are_exceeded_by(self, values: Floats) -> Mask:
        """Tell which values lie outside these bounds."""
        return (values < self.low) | (values > self.high)


@dataclass(frozen=True)
class _GapMeasure:
    """One metric of the gap between sampler and trainer, with its limits.

    A mismatch starts when the metric leaves the `sound` bounds, and ends when it is back within the narrower
    `recovered` bounds.
    """

    role: Role
    sound: _Bounds
    recovered: _Bounds

    def bound_text(self, gap: float) -> str:
        """Name the limit that a mismatched gap has crossed, as in "above 0.1"."""
        if gap < self.recovered.low:
            return f"below {number(self.sound.low)}"
        return f"above {number(self.sound.high)}"


# The sound bounds are from verl's documentation, except for the gap in log-probabilities, which is our own.
# The first measure that shows a mismatch is reported.
_MEASURES = (
    _GapMeasure(Role.PROB_GAP, sound=_Bounds(high=0.01), recovered=_Bounds(high=0.0075)),
    _GapMeasure(Role.SAMPLER_KL, sound=_Bounds(-0.1, 0.1), recovered=_Bounds(-0.075, 0.075)),
    _GapMeasure(Role.LOGP_GAP, sound=_Bounds(high=0.1), recovered=_Bounds(high=0.075)),
    _GapMeasure(Role.SAMPLING_RATIO, sound=_Bounds(0.5, 2.0), recovered=_Bounds(0.6, 1.7)),
)
# The gap is a median over this many steps, or over `_FEWEST_STEPS` while the run has fewer rows than this.
_WINDOW_STEPS = 9
_FEWEST_STEPS = 5


@check(Kind.SAMPLER_MISMATCH, priority=35)
def sampler_mismatch(evidence: Evidence) -> Iterator[Draft]:
    """Find a lasting gap between the probabilities of the sampler and those of the trainer."""
    measures = [measure for measure in _MEASURES if evidence.has(measure.role)]
    if not measures:
        raise SkippedError("no gap between sampler and trainer is logged")
    for measure in measures:
        draft = _mismatch_in(measure, evidence)
        if draft:
            yield draft
            return


def _mismatch_in(measure: _GapMeasure, evidence: Evidence) -> Draft | None:
    """Find a stretch in which one measure of the gap lay outside its sound bounds."""
    gap = evidence.require(measure.role, called="gap", steps=_FEWEST_STEPS)
    width = gap.window(_WINDOW_STEPS)
    if len(gap) < _WINDOW_STEPS:
        width = gap.window(_FEWEST_STEPS)
    level = trailing_median(gap.values, width)
    episodes = gap.sustained(
        measure.sound.are_exceeded_by(level), continues_while=measure.recovered.are_exceeded_by(level)
    )
    if not episodes:
        return None

    episode = episode_to_report(episodes)
    typical = float(np.median(level[episode.rows]))
    if measure.role is Role.SAMPLING_RATIO and _ratio_is_of_whole_answers(evidence):
        message = (
            f"The sampling correction is discarding gradient: its ratio is typically {number(typical, 2)}, "
            "although the gap for each token is small"
        )
        advice = Advice("The ratio is a product over all tokens of an answer.", use=(Knob.RATIO_MODE,))
    else:
        bound = measure.bound_text(typical)
        message = (
            f"Sampler and trainer disagree: {gap.metric} went {bound}, and is typically {number(typical, 2)}"
        )
        advice = Advice(
            "Give sampler and trainer the same precision. A low top_p or top_k also widens the gap.",
            use=(Knob.SAMPLER_CORRECTION,),
        )
    return Draft.of(episode.backdated(width), lasting_severity(episodes), message, advice)


def _ratio_is_of_whole_answers(evidence: Evidence) -> bool:
    """Tell whether an extreme sampling ratio must be a product over all the tokens of an answer.

    That is so if the trainer has such a mode, and the gap for each token is logged. That gap comes earlier in
    `_MEASURES`, so it has already been found sound when the ratio is tested.
    """
    return evidence.has(Role.LOGP_GAP) and Knob.RATIO_MODE in trainer_of(evidence.run).knobs
