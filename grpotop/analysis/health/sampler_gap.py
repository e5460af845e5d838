"""The ways in which trainers measure the gap between the sampler's probabilities and their own."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import Track
from grpotop.analysis.windows import trailing_mean
from grpotop.interpret.trainer import topic_of, trainer_of
from grpotop.model.run import Run
from grpotop.model.series import Floats, median
from grpotop.model.terms import Role
from grpotop.trainers.record import Topic

# A gap has grown if it has reached this many times its first value. It is our own choice.
GROWTH_FACTOR = 5
# Arithmetic alone gives a gap that is about in proportion to the entropy. So the entropy's growth, measured
# over this many steps, is taken out of the gap's.
_ENTROPY_STEPS = 5


class GapMeasure(Struct, frozen=True):
    """One metric of the gap for each token, and how large it can be."""

    role: Role
    called: str
    notable: float
    """A gap that has grown matters from this size."""
    limit: float
    """Any gap is too large from this size."""
    huge: float
    """No difference in arithmetic gives a gap of this size. The two must be different models."""
    limit_per_nat: float | None = None
    """The limit as a share of the entropy, for a policy so sure of its tokens that this is lower."""


# The limits of the first two are from verl's documentation. All the other numbers are our own choice.
_MEASURES = (
    GapMeasure(Role.PROB_GAP, "probability gap", notable=0.0075, limit=0.01, huge=0.2),
    GapMeasure(Role.SAMPLER_KL, "KL", notable=0.01, limit=0.1, huge=1.0),
    GapMeasure(Role.LOGP_GAP, "log-probability gap", notable=0.025, limit=0.1, huge=1.0, limit_per_nat=0.2),
)


class Gap(Struct, frozen=True):
    """A run's gap by one measure."""

    measure: GapMeasure
    track: Track

    @property
    def first_value(self) -> float:
        return abs(float(self.track.values[0]))


def gaps_of(evidence: Evidence) -> list[Gap]:
    """List the measures of the gap that a run has logged."""
    gaps = []
    for measure in _MEASURES:
        track = evidence.optional(measure.role)
        if track is not None:
            if median(track.values) < 0:  # Some estimates of KL can have either sign.
                track = replace(track, values=-track.values)
            gaps.append(Gap(measure, track))
    return gaps


def sound_limit(evidence: Evidence, gap: Gap) -> float:
    """Return the size from which any gap is too large for this run."""
    measure = gap.measure
    entropy = evidence.optional(Role.ENTROPY)
    if entropy is None or measure.limit_per_nat is None:
        return measure.limit
    return float(np.clip(measure.limit_per_nat * entropy.start_level, measure.notable, measure.limit))


def is_stale_by_design(run: Run) -> bool:
    """Tell whether a run is asynchronous. Its gap then grows from almost nothing as its queue fills."""
    trainer = trainer_of(run)
    for metric, series in run.metrics.items():
        if topic_of(metric, trainer) is Topic.STALENESS and series.values.any():
            return True
    return False


def expected_gap(evidence: Evidence, gap: Gap) -> Floats:
    """Return, at each row, the gap that arithmetic alone would give, going by the first rows."""
    # The first row alone may be low by luck. The second can raise it, though not to the size of a real gap.
    second_value = abs(float(gap.track.values[:2][-1]))
    expected = np.full(len(gap.track), max(gap.first_value, min(second_value, gap.measure.notable / 2)))
    entropy = evidence.optional(Role.ENTROPY)
    if entropy is None or entropy.values[0] <= 0:
        return expected
    growth = trailing_mean(entropy.values, entropy.window(_ENTROPY_STEPS), min_rows=1) / entropy.values[0]
    scaled: Floats = expected * np.maximum(1, np.interp(gap.track.steps, entropy.steps, growth))
    return scaled
