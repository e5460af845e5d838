"""The check on held-out scores. `docs/findings.md` gives every threshold's source."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grpotop.analysis.health.advice import Advice, Draft
from grpotop.analysis.health.evidence import Evidence, SkippedError, Track
from grpotop.analysis.health.windows import Episode, trailing_mean
from grpotop.analysis.noise import score_noise
from grpotop.formatting import number
from grpotop.model.finding import Kind, Severity
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_LEAST_POINTS = 3


@dataclass(frozen=True)
class Decline:
    name: str
    track: Track
    best_row: int
    high: float
    low: float

    @property
    def share(self) -> float:
        return (self.high - self.low) / abs(self.high)


def validation_tracks(evidence: Evidence) -> dict[str, Track]:
    """A set that stands in for the training reward has the checks of that."""
    roles = evidence.run.roles
    sets = {
        name: metric for name, metric in roles.validation.items() if metric != roles.names.get(Role.REWARD)
    }
    return {name: evidence.metric(metric) for name, metric in sets.items()}


def declines(evidence: Evidence) -> list[Decline]:
    """The worst first."""
    found = (_decline(name, track) for name, track in validation_tracks(evidence).items())
    return sorted(filter(None, found), key=lambda one: -one.share)


def eval_decline(evidence: Evidence) -> Iterator[Draft]:
    tracks = validation_tracks(evidence)
    if not tracks:
        raise SkippedError("no validation score is logged")
    if all(len(track) < _LEAST_POINTS for track in tracks.values()):
        raise evidence.too_few()
    if not (found := declines(evidence)):
        return
    worst, reward = found[0], evidence.maybe(Role.REWARD)
    step = worst.track.step(worst.best_row)
    message = f"{worst.name} fell from {number(worst.high, 3)} around step {step} to {number(worst.low, 3)}"
    if reward and (evidence.reward_shift(step, reward.step(len(reward) - 1)) or 0) > 3:
        message += ", while training reward rose"
    if len(found) > 1:
        message += f"; so did {', '.join(one.name for one in found[1:4])}" + (
            " and more" if found[4:] else ""
        )
    yield worst.track.finding(
        Kind.EVAL_DECLINE,
        Severity.WARNING,
        Episode(worst.best_row, len(worst.track) - 1),
        message,
        Advice(
            "Training is costing what this set measures. Keep a checkpoint from about that step, and read "
            "the set's answers.",
            not_higher=(Knob.LEARNING_RATE,),
        ),
    )


def _decline(name: str, track: Track) -> Decline | None:
    """The last points against the best stretch before them. The best of many is flattered by its luck."""
    values = track.values
    if len(values) < _LEAST_POINTS:
        return None
    noise = score_noise(values)
    luck = np.sqrt(2 * np.log(len(values)))
    for width in sorted({len(values) // 4, 3, 2, 1} - {0}, reverse=True):
        levels = trailing_mean(values[:-width], width)
        if np.isnan(levels).all():
            continue
        last = int(np.nanargmax(levels))
        high, low = float(levels[last]), float(values[-width:].mean())
        is_beyond_noise = high - low > (luck + 3.5) * noise / np.sqrt(width) and len(values) >= 6
        # A score is mostly a share, or a percentage.
        has_halved = low <= high / 2 and high - low >= (0.2 if abs(high) <= 5 else 20)
        is_stark = has_halved and (width > 1 or len(values) < 6)
        is_still_down = high - values[-1] >= (high - low) / 2
        if high and is_still_down and high - low >= 0.1 * abs(high) and (is_beyond_noise or is_stark):
            best_row = last - width + 1 + int(values[last - width + 1 : last + 1].argmax())
            return Decline(name, track, best_row, high, float(values[-min(width, 2) :].mean()))
    return None
