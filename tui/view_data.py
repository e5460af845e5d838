"""A snapshot and the user's choices: all that a view needs in order to draw."""

import math
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from grpotop.analysis.filters import run_matches
from grpotop.analysis.progress import elapsed_seconds
from grpotop.analysis.summary import matching_metrics, most_relevant
from grpotop.config import SMOOTHING
from grpotop.memo import remembered
from grpotop.model.run import Run, State
from grpotop.model.series import EMPTY, Ints, Series
from grpotop.model.snapshot import Snapshot
from grpotop.model.terms import Role
from grpotop.model.x_unit import XUnit
from grpotop.tui.choices import Choices
from grpotop.tui.marks import free_slot
from grpotop.widgets.chart.axes import whole_round_step
from grpotop.widgets.chart.spec import ChartOptions
from grpotop.widgets.theme.palette import Palette

_NO_RUN = Run("", "", Path())
# The x axis starts at 0 if the first logged step is at most a twentieth of the logged range.
_NEAR_ZERO_DIVISOR = 20
# The right edge of a live chart advances in jumps of about a twentieth of the window. In a window of fewer
# than ten steps it advances with every step.
_STRIDES_PER_WINDOW = 20
_MIN_SPAN_FOR_STRIDES = 10


class ViewData(Struct, frozen=True, eq=False, dict=True):
    """The inputs of one frame, and values derived from them, such as the shown runs and steps."""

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
        """Return the selected run, or else the most relevant run, or a placeholder if there are no runs."""
        if not self.snapshot.runs:
            return _NO_RUN
        key = self.choices.run_key
        if key is not None and key in self.runs_by_key:
            return self.runs_by_key[key]
        return most_relevant(self.snapshot.runs)

    @cached_property
    def compared(self) -> dict[Run, int]:
        """Map each compared run to its slot, in slot order. The result is empty if only one run is shown.

        The compared runs are the marked runs and the selected run, which takes a free slot if unmarked.
        """
        marked = self.choices.marked
        slots = {self.runs_by_key[key]: slot for key, slot in marked.items() if key in self.runs_by_key}
        slots.setdefault(self.run, free_slot(marked))
        if len(slots) == 1:
            return {}
        return {run: slots[run] for run in sorted(slots, key=lambda run: slots[run])}

    @cached_property
    def runs_by_slot(self) -> dict[int, list[Run]]:
        """Group the compared runs by slot. The seeds of a marked group share a slot."""
        runs_by_slot: dict[int, list[Run]] = {}
        for run, slot in self.compared.items():
            runs_by_slot.setdefault(slot, []).append(run)
        return runs_by_slot

    @property
    def shown_runs(self) -> list[Run]:
        """Return the runs that the charts draw."""
        return list(self.compared) if self.compared else [self.run]

    @property
    def baseline(self) -> Run | None:
        """Return the baseline, unless it is among the runs that the charts draw anyway."""
        baseline = self.snapshot.baseline
        if baseline is None or any(run.key == baseline.key for run in self.shown_runs):
            return None
        return baseline

    def can_show(self, unit: XUnit) -> bool:
        """Tell whether every shown run logs what an x axis in this unit needs."""
        return unit is XUnit.STEPS or all(len(clock_of(run, unit)) > 1 for run in self.shown_runs)

    @cached_property
    def x_unit(self) -> XUnit:
        return self.choices.x_unit if self.can_show(self.choices.x_unit) else XUnit.STEPS

    @cached_property
    def listed_runs(self) -> tuple[Run, ...]:
        """Return the runs that pass the user's filter."""
        query = self.choices.run_filter
        if not query:
            return self.snapshot.runs
        return tuple(run for run in self.snapshot.runs if run_matches(query, run))

    @cached_property
    def metric(self) -> str | None:
        """Return the selected metric, or a fallback if the selected run does not have it.

        With globs from the command line, the fallback is the first match. Otherwise it is the metric with the
        same role, then the reward, then the loss, and then the run's first metric.
        """
        run = self.run
        choices = self.choices
        if choices.metric in run.metrics:
            return choices.metric
        if choices.globs:
            return next(iter(matching_metrics(run, choices.globs)), None)
        for role in (choices.metric_role, Role.REWARD, Role.LOSS):
            if role is not None and role in run.roles.names:
                return run.roles.names[role]
        return next(iter(run.metrics), None)

    @cached_property
    def extent(self) -> tuple[int, int]:
        """Return the first and the last step that the shown runs have logged."""
        extents = [run.extent for run in self.shown_runs if run.metrics]
        if not extents:
            return 0, 1
        first_steps, last_steps = zip(*extents, strict=True)
        return min(first_steps), max(last_steps)

    @cached_property
    def logged_steps(self) -> Ints:
        """Return the steps of the longest series in whichever shown run has reached the highest step."""
        furthest_run = max(self.shown_runs, key=lambda run: run.extent[1])
        return max(furthest_run.metrics.values(), key=len, default=EMPTY).steps

    @cached_property
    def options(self) -> ChartOptions:
        """Return the chart options: the range of steps in view, the smoothing and the axis settings."""
        choices = self.choices
        first_step, last_step = self.extent
        if first_step <= (last_step - first_step) / _NEAR_ZERO_DIVISOR:
            first_step = 0
        if choices.window_end is None:
            last_step = self._right_edge(last_step, choices.span or last_step - first_step)
        else:
            last_step = choices.window_end
        if choices.span:
            first_step = max(0, last_step - choices.span)
        return ChartOptions(
            first_step=first_step,
            last_step=last_step,
            smoothing=SMOOTHING[choices.smoothing],
            log=choices.log,
            outliers=choices.outliers,
            x_unit=self.x_unit,
            normalised=choices.normalised,
        )

    def _right_edge(self, last_step: int, span: int) -> int:
        """Return the step at the right edge of a chart that follows the newest step.

        For a live run, `last_step` is rounded up. The axis then stays the same for several steps, and a new
        step redraws only the end of each line.
        """
        live_runs = [run for run in self.shown_runs if run.progress.state is State.LIVE]
        if not live_runs or span < _MIN_SPAN_FOR_STRIDES:
            return last_step
        stride = whole_round_step(span, _STRIDES_PER_WINDOW)
        rounded_up = math.ceil(last_step / stride) * stride
        # Do not round past the planned end of training or, if that is unknown, past twice the last step.
        planned_ends = [run.progress.max_steps or 2 * last_step for run in live_runs]
        return min(rounded_up, max(last_step, *planned_ends))


@remembered
def clock_of(run: Run, unit: XUnit) -> Series:
    """Return the seconds or the tokens so far at each of a run's steps. For steps, the result is empty."""
    if unit is XUnit.TIME:
        return elapsed_seconds(run.clock)
    if unit is XUnit.TOKENS:
        from grpotop.analysis.timing import tokens_so_far  # The first frame does not need it.

        return tokens_so_far(run)
    return EMPTY
