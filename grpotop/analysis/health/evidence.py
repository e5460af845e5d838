"""What the checks look at: a run's metrics by role, reduced to a size that is quick to examine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grpotop.analysis.health.windows import Episode, holds_now, rise_scores
from grpotop.analysis.trend import noise, tame, tenth
from grpotop.model import Finding, Floats, Ints, Kind, Role, Run, Series, Severity

_MAX_ROWS = 2048
_ROWS_AROUND = 30


class SkippedError(Exception):
    """A check cannot run. The message says why."""


@dataclass(frozen=True)
class Track:
    """A metric's finite values. In a long run, each is the mean of a block of rows."""

    metric: str
    first_steps: Ints
    last_steps: Ints
    values: Floats

    @classmethod
    def of(cls, metric: str, series: Series) -> "Track":
        series = series.finite()
        block = 1 << max(0, (len(series) - 1) // _MAX_ROWS).bit_length()
        if block == 1:
            return cls(metric, series.steps, series.steps, tame(series.values))
        starts = np.arange(0, len(series), block)
        ends = np.minimum(starts + block, len(series))
        means = np.nan_to_num(np.add.reduceat(series.values, starts) / (ends - starts))
        return cls(metric, series.steps[starts], series.steps[ends - 1], tame(means))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def whole(self) -> Episode:
        return Episode(0, len(self) - 1)

    @property
    def early(self) -> float:
        return float(self.values[: tenth(len(self))].mean())

    @property
    def late(self) -> float:
        return float(self.values[-tenth(len(self)) :].mean())

    @cached_property
    def scores(self) -> Floats:
        return rise_scores(self.values)

    @property
    def rose(self) -> bool:
        return holds_now(self.scores > 5, self.scores > 3)

    @property
    def fell(self) -> bool:
        return holds_now(self.scores < -5, self.scores < -3)

    def step(self, row: int) -> int:
        return int(self.first_steps[max(0, row)])

    def is_current(self, episode: Episode) -> bool:
        return episode.last == len(self) - 1

    def finding(self, kind: Kind, severity: Severity, episode: Episode, message: str, advice: str) -> Finding:
        start, end = self.step(episode.first), int(self.last_steps[episode.last])
        return Finding(kind, severity, self.metric, start, end, self.is_current(episode), message, advice)


class Evidence:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._tracks: dict[str, Track] = {}

    def has(self, role: Role) -> bool:
        return role in self.run.roles.names

    def maybe(self, role: Role, rows: int = 1) -> Track | None:
        track = self._track(self.run.roles.names[role]) if self.has(role) else None
        return track if track and len(track) >= rows else None

    def track(self, role: Role, rows: int, called: str) -> Track:
        """The role's metric, which the check cannot do without."""
        if not self.has(role):
            raise SkippedError(f"no {called} is logged")
        if track := self.maybe(role, rows):
            return track
        raise SkippedError("too early to tell")

    def components(self, rows: int) -> dict[str, Track]:
        if not self.run.roles.components:
            raise SkippedError("no reward components are logged")
        tracks = {name: self._track(metric) for name, metric in self.run.roles.components.items()}
        if enough := {name: track for name, track in tracks.items() if len(track) >= rows}:
            return enough
        raise SkippedError("too early to tell")

    def reward_shift(self, step: int, until: int | None = None) -> float | None:
        """How reward moved from just before `step` to after it, in standard errors. None if unknown."""
        reward = self.maybe(Role.REWARD)
        if not reward:
            return None
        row = int(reward.first_steps.searchsorted(step))
        end = max(row + _ROWS_AROUND, int(reward.first_steps.searchsorted(until or step, "right")))
        before, after = reward.values[max(0, row - _ROWS_AROUND) : row], reward.values[row:end]
        if len(before) < 3 or len(after) < 5:
            return None
        scatter = noise(np.append(before, after)) + 1e-5 * abs(float(before.mean())) + 1e-30
        return float((after.mean() - before.mean()) / (scatter * np.sqrt(1 / len(before) + 1 / len(after))))

    def _track(self, metric: str) -> Track:
        if metric not in self._tracks:
            self._tracks[metric] = Track.of(metric, self.run.metrics[metric])
        return self._tracks[metric]


def most_telling(track: Track, found: list[Episode]) -> Episode:
    """The episode that still goes on, or else the longest."""
    return found[-1] if track.is_current(found[-1]) else max(found, key=lambda one: one.last - one.first)


def with_lead(episode: Episode, rows: int) -> Episode:
    """A trailing window shows a change some rows after it began."""
    return Episode(max(0, episode.first - rows), episode.last)
