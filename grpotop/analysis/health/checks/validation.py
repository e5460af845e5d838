"""The check on scores of held-out sets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, check
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.track import Track
from grpotop.analysis.health.windows import trailing_mean
from grpotop.analysis.noise import SIGNIFICANT, score_noise, standard_error
from grpotop.formatting import number
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Floats
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_FEWEST_POINTS = 3
# With fewer evaluations than this, a decline is not judged by their noise, and must be stark.
POINTS_TO_JUDGE_BY_NOISE = 6
# The last quarter of the evaluations is tried first, and then this many of the last ones.
_WINDOW_POINTS = (3, 2, 1)
# A decline takes this share of the best score, and is this many standard errors beyond the luck of the best.
_LEAST_SHARE = 0.1
_LEAST_ERRORS = 3.5
# A stark decline halves the score, and takes this share of a full score.
_STARK_SHARE_OF_FULL_SCORE = 0.2
# A score above this is taken for a percentage. Any other is taken for a share.
_LARGEST_SHARE_SCORE = 5
# The score that a decline is said to have reached is the mean of at most this many last points.
_REPORTED_POINTS = 2
# A message names at most this many other sets that declined too.
_MOST_OTHERS_NAMED = 3


@dataclass(frozen=True)
class Decline:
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
        raise SkippedError("no validation score is logged")
    if all(len(track) < _FEWEST_POINTS for track in tracks.values()):
        raise evidence.too_few_rows()
    all_declines = declines(evidence)
    if not all_declines:
        return
    worst, *others = all_declines
    episode = worst.track.from_row(worst.best_row)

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
        never_higher=(Knob.LEARNING_RATE,),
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
    """Compare a set's last evaluations with the best stretch of as many before them, the widest first."""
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
    """Tell whether the mean of the last `width` scores is really below the level `high`."""
    low = float(values[-width:].mean())
    drop = high - low
    is_still_down = high - values[-1] >= drop / 2
    is_large = high != 0 and drop >= _LEAST_SHARE * abs(high)
    if not is_large or not is_still_down:
        return False

    is_stark = _is_stark(high, low)
    if len(values) < POINTS_TO_JUDGE_BY_NOISE:
        return is_stark
    if is_stark and width > 1:  # One evaluation alone can be a fluke, however low it is.
        return True
    # The best of n normal values is flattered by about this many standard errors.
    luck_of_the_best = np.sqrt(2 * np.log(len(values)))
    error = standard_error(score_noise(values), width)
    return bool(drop > (luck_of_the_best + _LEAST_ERRORS) * error)


def _is_stark(high: float, low: float) -> bool:
    """Tell whether a score has halved, and has lost a good part of a full score in doing so."""
    full_score = 1
    if abs(high) > _LARGEST_SHARE_SCORE:
        full_score = 100
    return low <= high / 2 and high - low >= _STARK_SHARE_OF_FULL_SCORE * full_score
