"""The check that the sampler and the trainer give the same tokens the same probabilities."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, check
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.sampler_gap import (
    GROWTH_FACTOR,
    Gap,
    expected_gap,
    gaps_of,
    is_stale_by_design,
    sound_limit,
)
from grpotop.analysis.health.track import Episode, Track, episode_to_report, lasting_severity
from grpotop.analysis.windows import trailing_median
from grpotop.formatting import number
from grpotop.model.finding import Kind
from grpotop.model.series import Floats, median
from grpotop.model.terms import Role

# The gap is a median over this many steps, or over `_FEWEST_STEPS` while the run has fewer rows than this.
_WINDOW_STEPS = 9
_FEWEST_STEPS = 5
# A mismatch is over once the gap is down to this share of the size that started it.
_RECOVERED_SHARE = 0.75
# A gap that grew is dated from where it passed this many times its first value, and also this share of a
# notable gap.
_ONSET_FACTOR = 2
_ONSET_SHARE_OF_NOTABLE = 0.2
# verl's documentation accepts a mean sampling ratio within this factor of 1. The ratio has recovered once it
# is within the second factor.
_RATIO_FACTOR = 2.0
_RECOVERED_RATIO_FACTOR = 1.7

_COMPARE_THE_TWO = Advice("Compare the sampler's and the trainer's log-probabilities on one fixed batch.")


@check(Kind.SAMPLER_MISMATCH, priority=35)
def sampler_mismatch(evidence: Evidence) -> Iterator[Draft]:
    """Find a gap between the probabilities of the sampler and the trainer that is large, or has grown."""
    gaps = gaps_of(evidence)
    ratio = evidence.optional(Role.SAMPLING_RATIO)
    tracks = [gap.track for gap in gaps] + ([ratio] if ratio else [])
    if not tracks:
        raise SkippedError("no gap between sampler and trainer was recognised")
    drafts = [_mismatch_in(gap, evidence) for gap in gaps]
    if ratio:
        drafts.append(_extreme_ratio(ratio))
    first_draft = next(filter(None, drafts), None)
    if first_draft:
        yield first_draft
    elif all(len(track) < track.rows_needed(_FEWEST_STEPS) for track in tracks):
        raise evidence.too_few_rows()


def _mismatch_in(gap: Gap, evidence: Evidence) -> Draft | None:
    """Find a stretch in which one measure of the gap was over its limit, or many times its first value."""
    track = gap.track
    measure = gap.measure
    level = _level(track)
    limit = measure.limit
    limits = np.full(len(track), limit)
    if not is_stale_by_design(evidence.run):
        limit = sound_limit(evidence, gap)
        limits = np.clip(GROWTH_FACTOR * expected_gap(evidence, gap), measure.notable, measure.limit)
        if gap.first_value > limit:
            limits = np.full(len(track), limit)
    episodes = track.sustained(level > limits, continues_while=level > _RECOVERED_SHARE * limits)
    if not episodes and track.values[-1] >= measure.huge and len(track) < _WINDOW_STEPS:
        # A huge gap in the first rows needs no more of them.
        episodes = [track.all_rows.from_first_where(track.values >= measure.huge)]
    if not episodes:
        return None

    episode = episode_to_report(episodes)
    reached = episode.settled_level if episode.is_active else median(episode.values)
    if reached >= GROWTH_FACTOR * gap.first_value or gap.first_value <= _RECOVERED_SHARE * limit:
        raised = max(_ONSET_FACTOR * gap.first_value, _ONSET_SHARE_OF_NOTABLE * measure.notable)
        episode = _from_last_rise_above(episode, raised)
        behaviour = f"went from {number(gap.first_value, 2)} to {number(reached, 2)}"
    else:
        episode = episode.backdated_above(_RECOVERED_SHARE * limit, track.window(_WINDOW_STEPS))
        typical = number(median(episode.values), 2)
        behaviour = f"is typically {typical}, where under {number(limit, 2)} is sound"
    message = f"Sampler and trainer disagree: {track.metric} {behaviour}"
    return Draft.of(episode, lasting_severity(episodes), message, _COMPARE_THE_TWO)


def _from_last_rise_above(episode: Episode, level: float) -> Episode:
    """Move an episode's start to the row since which its values have all been above `level`."""
    values = episode.track.values
    episode = episode.from_first_where(values > level)
    low_rows = np.flatnonzero(values[: episode.first] <= level)
    return episode.starting_at(int(low_rows.max(initial=-1)) + 1)


def _extreme_ratio(ratio: Track) -> Draft | None:
    """Find a stretch in which the mean importance-sampling ratio was far from 1."""
    level = _level(ratio)
    factor = np.maximum(level, 1 / level)
    episodes = ratio.sustained(factor > _RATIO_FACTOR, continues_while=factor > _RECOVERED_RATIO_FACTOR)
    if not episodes:
        return None
    episode = episode_to_report(episodes)
    typical = median(level[episode.rows])
    message = (
        f"Sampler and trainer disagree: {ratio.metric} is typically {number(typical, 2)}, and not near 1"
    )
    episode = episode.backdated(ratio.window(_WINDOW_STEPS))
    return Draft.of(episode, lasting_severity(episodes), message, _COMPARE_THE_TWO)


def _level(track: Track) -> Floats:
    steps = _WINDOW_STEPS if len(track) >= _WINDOW_STEPS else _FEWEST_STEPS
    return trailing_median(track.values, track.window(steps))
