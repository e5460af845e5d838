"""What a check is given: a run, and its metrics as tracks."""

import numpy as np

from grpotop.analysis.health.track import FEWEST_ROWS, Episode, Track
from grpotop.analysis.knobs import is_on
from grpotop.analysis.noise import SIGNIFICANT, compare, curve_noise, noise
from grpotop.analysis.trend import tame
from grpotop.analysis.validation import headline_sets, validation_score
from grpotop.interpret.lengths import true_truncation
from grpotop.interpret.trainer import positive_run_setting, trainer_of
from grpotop.interpret.vocabulary import EVAL_PREFIX, possible_task_scores
from grpotop.model.run import Run
from grpotop.model.series import EMPTY, Mask, Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# Reward is compared over this many steps on each side of an event, and at least this many must follow it.
# Both are our own choice.
_STEPS_AROUND_AN_EVENT = 30
_FEWEST_STEPS_AFTER_AN_EVENT = 5
# Noise cannot be estimated from fewer evaluations than this.
_FEWEST_EVALUATIONS = 4


class SkippedError(Exception):
    """A check cannot run. The message tells the user why."""


class Evidence:
    """One run under examination. Its tracks are built once, and all the checks share them."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._tracks: dict[str, Track] = {}

    def has(self, role: Role) -> bool:
        return role in self.run.roles.names

    def require(self, role: Role, *, called: str, steps: int) -> Track:
        """Return a role's track, or skip the check if it has none or has too few rows for `steps` steps.

        `called` names the metric in the reason for skipping, as in "no gradient norm was recognised".
        """
        if not self.has(role):
            raise SkippedError(f"no {called} was recognised")
        track = self.optional(role, steps=steps)
        if track is None:
            raise self.too_few_rows()
        return track

    def optional(self, role: Role, *, steps: int = 1) -> Track | None:
        """Return a role's track, or None if it is not logged or has too few rows to cover `steps` steps."""
        if not self.has(role):
            return None
        track = self.track(self.run.roles.names[role])
        if len(track) < track.rows_needed(steps):
            return None
        return track

    def require_components(self, *, steps: int) -> dict[str, Track]:
        """Return the reward components that have rows for `steps` steps. Skip the check if none has."""
        if not self.run.roles.components:
            raise SkippedError("no reward components were recognised")
        components = {}
        for name, metric in self.run.roles.components.items():
            track = self.track(metric)
            if len(track) >= track.rows_needed(steps):
                components[name] = track
        if not components:
            raise self.too_few_rows()
        return components

    def track(self, metric: str) -> Track:
        """Return the track of a metric that the run has, building it the first time."""
        if metric not in self._tracks:
            series = self.run.metrics[metric]
            if self.run.roles.role_of(metric) is Role.TRUNCATION:
                series = true_truncation(self.run)
            self._tracks[metric] = Track.of(metric, series)
        return self._tracks[metric]

    def has_held_throughout(self, track: Track, holds: Mask, *, steps: int) -> bool:
        """Tell whether something stark is known to have held for `steps` steps, however few the rows are.

        Some trainers log the mean since the row before, so that one row can speak for many steps.
        """
        if not len(track) or not holds.all():
            return False
        if not trainer_of(self.run).averages_rows:
            return len(track) >= steps
        interval = track.logging_interval
        if len(track) == 1:
            interval = positive_run_setting(self.run, Knob.LOG_INTERVAL) or track.step(0)
        return len(track) * interval >= steps

    def too_few_rows(self) -> SkippedError:
        """Return the error that a check raises when the run is too short for it."""
        if self.run.progress.fraction == 1 or self.run.ending:
            return SkippedError("too few rows to tell")
        return SkippedError("too early to tell")

    @property
    def reward_rose(self) -> bool:
        """Tell whether reward has risen over the run as a whole."""
        reward = self.optional(Role.REWARD)
        return reward is not None and reward.rose

    @property
    def validation_rose(self) -> bool:
        """Tell whether the run's headline validation score has risen beyond its noise."""
        score = validation_score(self.run, headline_sets([self.run]))
        if score is None or self.run.roles.names.get(Role.REWARD) in self.run.roles.validation.values():
            return False
        return _scores_rose(score.series)

    @property
    def task_validation_rose(self) -> bool:
        """Tell whether a validation score has risen which the training reward's own faults cannot raise.

        Some trainers validate with the training reward itself. Only the task's components count there.
        """
        roles = self.run.roles
        if EVAL_PREFIX + roles.names.get(Role.REWARD, "") not in roles.validation.values():
            return self.validation_rose
        tasks = possible_task_scores(tuple(roles.components))
        scores = [self.run.metrics.get(EVAL_PREFIX + roles.components[name], EMPTY) for name in tasks]
        return bool(scores) and all(map(_scores_rose, scores))

    @property
    def is_reward_filtered(self) -> bool:
        """Tell whether the trainer drops groups that score alike, which holds the logged reward level."""
        return is_on(self.run, Knob.DYNAMIC_SAMPLING)

    def reward_fell_with(self, episode: Episode) -> bool:
        """Tell whether reward was significantly lower during an episode than just before it."""
        shift = self.reward_shift(episode.first_step, episode.last_step)
        return shift is not None and shift <= -SIGNIFICANT

    def reward_rose_with(self, episode: Episode) -> bool:
        """Tell whether reward was significantly higher during an episode than just before it."""
        shift = self.reward_shift(episode.first_step, episode.last_step)
        return shift is not None and shift >= SIGNIFICANT

    def reward_shift(self, first_step: int, last_step: int) -> float | None:
        """Return the z-score of the change in mean reward at `first_step`. It is negative for a fall.

        One window of rows before `first_step` is compared with the rows from `first_step` to `last_step`,
        which are extended to a full window if they are fewer. Return None if either side has too few rows.
        """
        reward = self.optional(Role.REWARD)
        if reward is None:
            return None
        width = reward.window(_STEPS_AROUND_AN_EVENT)
        first = reward.row(first_step)
        end = max(first + width, reward.row(last_step + 1))
        before = reward.values[max(0, first - width) : first]
        after = reward.values[first:end]
        if len(before) < FEWEST_ROWS or len(after) < reward.window(_FEWEST_STEPS_AFTER_AN_EVENT):
            return None
        return compare(before, after, noise(np.append(before, after)))


def _scores_rose(scores: Series) -> bool:
    """Tell whether the last third of some validation scores is above the first, beyond their noise."""
    values = tame(scores.finite().values)
    if len(values) < _FEWEST_EVALUATIONS:
        return False
    third = len(values) // 3
    return compare(values[:third], values[-third:], curve_noise(values)) > SIGNIFICANT
