"""A snapshot and the user's choices: all that a view needs in order to draw."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from grpotop.analysis.filters import run_matches
from grpotop.analysis.summary import matching_metrics, most_relevant
from grpotop.config import SMOOTHING
from grpotop.model.run import Run, State
from grpotop.model.series import EMPTY, Ints
from grpotop.model.snapshot import Snapshot
from grpotop.model.terms import Role
from grpotop.tui.choices import Choices
from grpotop.tui.marks import free_slot
from grpotop.widgets.chart.axes import round_step
from grpotop.widgets.chart.spec import ChartOptions
from grpotop.widgets.theme.palette import Palette

_NO_RUN = Run("", "", Path())


@dataclass(frozen=True, eq=False)
class ViewData:
    snapshot: Snapshot
    choices: Choices
    palette: Palette
    now: float
    full_screen: bool = False

    @property
    def runs_by_key(self) -> dict[str, Run]:
        return self.snapshot.runs_by_key

    @cached_property
    def run(self) -> Run:
        """The selected run, or an empty one where there is none."""
        if not self.snapshot.runs:
            return _NO_RUN
        return self.runs_by_key.get(self.choices.run_key or "") or most_relevant(self.snapshot.runs)

    @cached_property
    def compared(self) -> dict[Run, int]:
        """The marked runs and the selected one, with their slots. Empty if that is only one run."""
        runs = {
            self.runs_by_key[key]: slot
            for key, slot in self.choices.marked.items()
            if key in self.runs_by_key
        }
        runs.setdefault(self.run, free_slot(self.choices.marked))
        return dict(sorted(runs.items(), key=lambda pair: pair[1])) if len(runs) > 1 else {}

    @cached_property
    def lines(self) -> dict[int, list[Run]]:
        """The compared runs by slot. The seeds of a marked group share one."""
        lines: dict[int, list[Run]] = {}
        for run, slot in self.compared.items():
            lines.setdefault(slot, []).append(run)
        return lines

    @property
    def untimed_runs(self) -> list[Run]:
        return [run for run in self.shown_runs if len(run.clock) < 2]

    @cached_property
    def is_by_time(self) -> bool:
        return self.choices.by_time and not self.untimed_runs

    @property
    def shown_runs(self) -> list[Run]:
        return list(self.compared) or [self.run]

    @cached_property
    def listed_runs(self) -> tuple[Run, ...]:
        query, runs = self.choices.run_filter, self.snapshot.runs
        return tuple(run for run in runs if run_matches(query, run)) if query else runs

    @cached_property
    def metric(self) -> str | None:
        """The highlighted metric, or in this run the one with its role."""
        run, choices = self.run, self.choices
        if choices.metric in run.metrics:
            return choices.metric
        if choices.globs:
            return next(iter(matching_metrics(run, choices.globs)), None)
        by_role = (
            run.roles.names.get(role) for role in (choices.metric_role, Role.REWARD, Role.LOSS) if role
        )
        return next(filter(None, by_role), None) or next(iter(run.metrics), None)

    @cached_property
    def extent(self) -> tuple[int, int]:
        """The first and last step of the runs on screen."""
        limits = [run.extent for run in self.shown_runs if run.metrics] or [(0, 1)]
        return min(first for first, _ in limits), max(last for _, last in limits)

    @cached_property
    def logged_steps(self) -> Ints:
        """Of the run that has got furthest."""
        run = max(self.shown_runs, key=lambda run: run.extent[1])
        return max(run.metrics.values(), key=len, default=EMPTY).steps

    @cached_property
    def options(self) -> ChartOptions:
        choices, (first, last) = self.choices, self.extent
        if first <= (last - first) / 20:
            first = 0
        end = (
            self._room_to_grow(choices.span or last - first, last)
            if choices.window_end is None
            else choices.window_end
        )
        return ChartOptions(
            first_step=max(0, end - choices.span) if choices.span else first,
            last_step=end,
            smoothing=SMOOTHING[choices.smoothing],
            log=choices.log,
            clip_outliers=choices.clip_outliers,
            by_time=self.is_by_time,
            normalised=choices.normalised,
        )

    def _room_to_grow(self, span: int, last: int) -> int:
        """A live chart's edge moves in strides, so that most new steps redraw only its tip."""
        growing = [run for run in self.shown_runs if run.progress.state is State.LIVE]
        if not growing or span < 10:
            return last
        stride = max(1, round(round_step(span, 20)))
        limit = max(last, *(run.progress.max_steps or 2 * last for run in growing))
        return min(limit, math.ceil(last / stride) * stride)
