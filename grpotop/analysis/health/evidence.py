"""What the checks look at: a run's metrics by role."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grpotop.analysis.health.advice import Advice, Draft
from grpotop.analysis.health.windows import Episode, holds_now, rise_scores, trailing_mean
from grpotop.analysis.noise import SIGNIFICANT, noise
from grpotop.analysis.trend import tame, tenth
from grpotop.interpret.lengths import true_truncation
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.run import Run
from grpotop.model.series import Floats, Ints, Series
from grpotop.model.terms import Role

_ROWS_AROUND = 30
_CLEAR_SLOPE = 5  # Standard errors.
_LARGE_PART = 0.3
# A run's start is the same rows however long it gets, or an early change would fade from sight.
_MOST_EARLY_ROWS = 100
_ROWS_THAT_MAY_MATCH_THE_OPENING = 1000


class SkippedError(Exception):
    """A check cannot run. The message says why."""


@dataclass(frozen=True)
class Track:
    """A metric's finite values, every one of them. Averaging a long run would make short trouble vanish."""

    metric: str
    steps: Ints
    values: Floats
    logging_interval: float = 1.0

    @classmethod
    def of(cls, metric: str, series: Series) -> "Track":
        series = series.finite()
        interval = float(np.median(np.diff(series.steps[:200]))) if len(series) > 1 else 1.0
        return cls(metric, series.steps, tame(series.values), interval)

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, steps: int) -> int:
        """The rows that weigh as much as this many logged at every step. Always odd, for medians.

        Some trainers average the steps between rows and others skip them, so this takes the middle way.
        """
        return min(steps, max(3, round(steps / self.logging_interval**0.5))) | 1

    def mean(self, episode: Episode) -> float:
        return float(self.values[episode.first : episode.last + 1].mean())

    def settled(self, episode: Episode) -> float:
        """The typical value in the later half of an episode, once the move into it is over."""
        return float(np.median(self.values[(episode.first + episode.last) // 2 : episode.last + 1]))

    def severity(self, found: Sequence[Episode]) -> Severity:
        """Trouble that is over is a note, unless it took up a large part of the run."""
        rows = sum(episode.last - episode.first + 1 for episode in found)
        return (
            Severity.WARNING
            if self.is_current(found[-1]) or rows >= _LARGE_PART * len(self)
            else Severity.NOTE
        )

    @property
    def start(self) -> float:
        """The typical value of the first rows."""
        return float(np.median(self.values[: self.rows(9)]))

    @property
    def high_start(self) -> float:
        """As `start`, but not lowered by a fall within those rows. A level that recurs is only noise."""
        opening = float(self.values[:2].mean())
        later = self.values[2:_ROWS_THAT_MAY_MATCH_THE_OPENING]
        is_unmatched = len(later) > 0 and np.mean(later >= opening) < 0.08
        return max(self.start, opening) if is_unmatched else self.start

    @property
    def whole(self) -> Episode:
        return Episode(0, len(self) - 1)

    @property
    def early(self) -> float:
        return float(self.values[: self._early_rows].mean())

    @property
    def late(self) -> float:
        return float(self.values[-tenth(len(self)) :].mean())

    @cached_property
    def scores(self) -> Floats:
        return rise_scores(self.values)

    @property
    def rose(self) -> bool:
        return self._has_moved(direction=1)

    @property
    def fell(self) -> bool:
        return self._has_moved(direction=-1)

    def _has_moved(self, direction: int) -> bool:
        """Say whether there has been a clear slope, and the slope or the level that it led to still shows."""
        scores = direction * self.scores
        if holds_now(scores > _CLEAR_SLOPE, scores > SIGNIFICANT):
            return True
        # Only a long plateau flattens the slope of a move that was real.
        if self._early_rows < _MOST_EARLY_ROWS or not (scores > _CLEAR_SLOPE).any():
            return False
        error = noise(self.values) * np.sqrt(2 / self._early_rows)
        return bool(direction * (self.late - self.early) > SIGNIFICANT * error)

    @property
    def _early_rows(self) -> int:
        return min(tenth(len(self)), _MOST_EARLY_ROWS)

    @cached_property
    def peak_row(self) -> int | None:
        """The row round which it was at its best, if it really rose to that."""
        width = tenth(len(self))
        levels = trailing_mean(self.values, width)
        last = len(self) - 1 - int(np.nanargmax(levels[::-1]))
        error = noise(self.values) * np.sqrt(2 / width) if width > 1 else 0.1 * abs(levels[last])
        return last - width // 2 if levels[last] - self.early > SIGNIFICANT * error else None

    def since(self, step: int) -> "Track":
        first = int(self.steps.searchsorted(step))
        return Track(self.metric, self.steps[first:], self.values[first:], self.logging_interval)

    def step(self, row: int) -> int:
        return int(self.steps[max(0, row)])

    def is_current(self, episode: Episode) -> bool:
        return episode.last == len(self) - 1

    def finding(
        self, kind: Kind, severity: Severity, episode: Episode, message: str, advice: Advice
    ) -> Draft:
        start, end = self.step(episode.first), int(self.steps[episode.last])
        return Draft(
            Finding(kind, severity, self.metric, start, end, self.is_current(episode), message, ""), advice
        )


class Evidence:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._tracks: dict[str, Track] = {}

    def has(self, role: Role) -> bool:
        return role in self.run.roles.names

    def maybe(self, role: Role, steps: int = 1) -> Track | None:
        """The role's metric, if it has as much to go on as `steps` rows logged at every step."""
        track = self.metric(self.run.roles.names[role]) if self.has(role) else None
        return track if track and len(track) >= min(steps, track.rows(steps)) else None

    def track(self, role: Role, steps: int, called: str) -> Track:
        """The same, for a check that cannot do without."""
        if not self.has(role):
            raise SkippedError(f"no {called} is logged")
        if track := self.maybe(role, steps):
            return track
        raise self.too_few()

    def components(self, steps: int) -> dict[str, Track]:
        if not self.run.roles.components:
            raise SkippedError("no reward components are logged")
        tracks = {name: self.metric(metric) for name, metric in self.run.roles.components.items()}
        if enough := {name: one for name, one in tracks.items() if len(one) >= min(steps, one.rows(steps))}:
            return enough
        raise self.too_few()

    def too_few(self) -> SkippedError:
        is_over = self.run.progress.fraction == 1 or self.run.ending
        return SkippedError("too few rows to tell" if is_over else "too early to tell")

    def reward_shift(self, step: int, until: int | None = None) -> float | None:
        """How reward moved from just before `step` to after it, in standard errors. None if unknown."""
        reward = self.maybe(Role.REWARD)
        if not reward:
            return None
        row = int(reward.steps.searchsorted(step))
        around = reward.rows(_ROWS_AROUND)
        end = max(row + around, int(reward.steps.searchsorted(until or step, "right")))
        before, after = reward.values[max(0, row - around) : row], reward.values[row:end]
        if len(before) < 3 or len(after) < reward.rows(5):
            return None
        scatter = noise(np.append(before, after)) + 1e-5 * abs(float(before.mean())) + 1e-30
        return float((after.mean() - before.mean()) / (scatter * np.sqrt(1 / len(before) + 1 / len(after))))

    def metric(self, name: str) -> Track:
        if name not in self._tracks:
            is_truncation = self.run.roles.role_of(name) is Role.TRUNCATION
            series = true_truncation(self.run) if is_truncation else self.run.metrics[name]
            self._tracks[name] = Track.of(name, series)
        return self._tracks[name]


def most_telling(track: Track, found: list[Episode]) -> Episode:
    """The episode that still goes on, or else the longest."""
    return found[-1] if track.is_current(found[-1]) else max(found, key=lambda one: one.last - one.first)


def with_lead(episode: Episode, width: int) -> Episode:
    """A trailing window shows a change half its width after it began, or at once if it was always so."""
    return Episode(0 if episode.first < width else episode.first - width // 2, episode.last)


def from_onset(track: Track, episode: Episode, width: int, threshold: float) -> Episode:
    """It began where the rows since then are, on the whole, furthest above `threshold`."""
    start = max(0, episode.first - width + 1)
    excess = (track.values[start : episode.first + 1] - threshold)[::-1].cumsum()[::-1]
    return Episode(start + int(excess.argmax()), episode.last)
