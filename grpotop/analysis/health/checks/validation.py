"""The check on scores of held-out sets."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from grpotop.analysis.health.check import Advice, Draft, check
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.track import Track
from grpotop.analysis.noise import SIGNIFICANT, score_noise, standard_error
from grpotop.analysis.windows import trailing_mean
from grpotop.formatting import number
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Floats
from grpotop.model.terms import Role

_FEWEST_POINTS = 3
# With fewer evaluations than this, their noise cannot be estimated, so only a drastic decline counts.
POINTS_TO_JUDGE_BY_NOISE = 6
# The last quarter of the evaluations is tried first, and then this many of the last ones.
_WINDOW_POINTS = (3, 2, 1)
# A decline must lose this share of the best score.
_LEAST_SHARE = 0.1
# It must also be this many standard errors, plus an allowance for the best score having been lucky.
_LEAST_ERRORS = 3.5
# A drastic decline halves the score, and loses this share of a full score (1 or 100).
_DRASTIC_SHARE_OF_FULL_SCORE = 0.2
# A score above this is taken to be out of 100, and any other to be out of 1.
_LARGEST_SHARE_SCORE = 5
# The score that a decline is said to have reached is the mean of at most this many last points.
_REPORTED_POINTS = 2
# A message names at most this many other sets that declined too.
_MOST_OTHERS_NAMED = 3


class Decline(Struct, frozen=True):
    """A validation set's fall, from its best stretch of evaluations to its latest ones."""

    name: str
    track: Track
    best_row: int
    high: float
    low: float

    @property
    def share(self) -> float:
        return (self.high - self.low) / abs(self.high)


@check(Kind.EVAL_DECLINE, priority=65)
def eval_decline(evidence: Evidence) -> Iterator[Draft]:
    """Find a validation score that is now well below its best. The finding goes away if it comes back."""
    tracks = validation_tracks(evidence)
    if not tracks:
        raise SkippedError("no validation score was recognised")
    if all(len(track) < _FEWEST_POINTS for track in tracks.values()):
        raise evidence.too_few_rows()
    all_declines = declines(evidence)
    if not all_declines:
        return
    worst, *others = all_declines
    episode = worst.track.episode_from_row(worst.best_row)

    message = (
        f"{worst.name} fell from {number(worst.high, 3)} around step {episode.first_step} "
        f"to {number(worst.low, 3)}"
    )
    if _reward_rose_since(evidence, episode.first_step):
        message += ", while training reward rose"
    if others:
        message += "; so did " + ", ".join(decline.name for decline in others[:_MOST_OTHERS_NAMED])
    if len(others) > _MOST_OTHERS_NAMED:
        message += " and more"
    advice = Advice(
        "Training is costing what this set measures. Keep a checkpoint from about that step, and read the "
        "set's answers.",
    )
    yield Draft.of(episode, Severity.WARNING, message, advice)


def _reward_rose_since(evidence: Evidence, step: int) -> bool:
    _, last_step = evidence.run.extent
    shift = evidence.reward_shift(step, last_step)
    return shift is not None and shift > SIGNIFICANT


def validation_tracks(evidence: Evidence) -> dict[str, Track]:
    """Return each validation set's score by name, except one that stands in for the training reward."""
    roles = evidence.run.roles
    reward = roles.names.get(Role.REWARD)
    return {name: evidence.track(metric) for name, metric in roles.validation.items() if metric != reward}


def declines(evidence: Evidence) -> list[Decline]:
    """List the validation sets that have declined, the worst first."""
    all_declines = []
    for name, track in validation_tracks(evidence).items():
        decline = _decline(name, track)
        if decline:
            all_declines.append(decline)
    return sorted(all_declines, key=lambda decline: -decline.share)


def _decline(name: str, track: Track) -> Decline | None:
    """Find a decline in one validation set, or return None.

    The mean of the last few evaluations is compared with the best earlier window of the same width. Several
    widths are tried, the widest first.
    """
    values = track.values
    if len(values) < _FEWEST_POINTS:
        return None
    quarter = max(1, len(values) // 4)
    for width in sorted({quarter, *_WINDOW_POINTS}, reverse=True):
        if len(values) < 2 * width:
            continue
        levels = trailing_mean(values[:-width], width)
        best_end = int(np.nanargmax(levels)) + 1
        high = float(levels[best_end - 1])
        if _has_declined(values, high, width):
            best_start = best_end - width
            best_row = best_start + int(values[best_start:best_end].argmax())
            low = float(values[-min(width, _REPORTED_POINTS) :].mean())
            return Decline(name, track, best_row, high, low)
    return None


def _has_declined(values: Floats, high: float, width: int) -> bool:
    """Tell whether the mean of the last `width` scores is below `high` by a large, significant amount."""
    low = float(values[-width:].mean())
    drop = high - low
    is_still_down = high - values[-1] >= drop / 2
    is_large = high != 0 and drop >= _LEAST_SHARE * abs(high)
    if not is_large or not is_still_down:
        return False

    is_drastic = _is_drastic(high, low)
    if len(values) < POINTS_TO_JUDGE_BY_NOISE:
        return is_drastic
    if is_drastic and width > 1:  # One evaluation alone can be a fluke, however low it is.
        return True
    # `high` was picked as the best of n noisy values, which inflates it by about this many standard errors.
    selection_bias = np.sqrt(2 * np.log(len(values)))
    error = standard_error(score_noise(values), width)
    return bool(drop > (selection_bias + _LEAST_ERRORS) * error)


def _is_drastic(high: float, low: float) -> bool:
    """Tell whether a score has halved and lost a large part of a full score: 0.6 to 0.2, not 0.06 to 0.02."""
    full_score = 1
    if abs(high) > _LARGEST_SHARE_SCORE:
        full_score = 100
    return low <= high / 2 and high - low >= _DRASTIC_SHARE_OF_FULL_SCORE * full_score
