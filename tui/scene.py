"""One snapshot seen through one state: all that a view needs in order to draw."""

import itertools
import math
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from grpotop.analysis.summary import matching_metrics, most_relevant
from grpotop.config import SMOOTHING
from grpotop.model import EMPTY, Ints, Role, Run, SamplePage, Snapshot, State
from grpotop.tui.state import Pane, View, ViewState
from grpotop.widgets.axes import round_step
from grpotop.widgets.chart_spec import Lens
from grpotop.widgets.palette import Palette


@dataclass(frozen=True, eq=False)
class Scene:
    snapshot: Snapshot
    state: ViewState
    palette: Palette
    now: float
    samples: SamplePage | None = None

    @cached_property
    def runs_by_key(self) -> dict[str, Run]:
        return {run.key: run for run in self.snapshot.runs}

    @cached_property
    def run(self) -> Run:
        """The selected run. The snapshot must have one."""
        return self.runs_by_key.get(self.state.run_key or "") or most_relevant(self.snapshot.runs)

    @cached_property
    def compared(self) -> dict[Run, int]:
        """The marked runs and the selected one, with their colours. Empty if that is only one run."""
        runs = {
            self.runs_by_key[key]: slot for key, slot in self.state.marked.items() if key in self.runs_by_key
        }
        runs.setdefault(self.run, self.free_colour)
        return dict(sorted(runs.items(), key=lambda pair: pair[1])) if len(runs) > 1 else {}

    @property
    def free_colour(self) -> int:
        return next(slot for slot in itertools.count() if slot not in self.state.marked.values())

    @property
    def shown_runs(self) -> list[Run]:
        return list(self.compared) or [self.run]

    @cached_property
    def listed_runs(self) -> list[Run]:
        return [
            run for run in self.snapshot.runs if self.passes(Pane.RUNS, run.name, run.progress.state.value)
        ]

    @cached_property
    def metric(self) -> str | None:
        """The highlighted metric, or in this run the one with its role."""
        run, state = self.run, self.state
        if state.metric in run.metrics:
            return state.metric
        if state.globs:
            return next(iter(matching_metrics(run, state.globs)), None)
        by_role = (run.roles.names.get(role) for role in (state.metric_role, Role.REWARD, Role.LOSS) if role)
        return next(filter(None, by_role), None) or next(iter(run.metrics), None)

    @cached_property
    def extent(self) -> tuple[int, int]:
        """The first and last step of the runs on screen."""
        limits = [run.extent for run in self.shown_runs if run.metrics] or [(0, 1)]
        return min(first for first, _ in limits), max(last for _, last in limits)

    @cached_property
    def logged_steps(self) -> Ints:
        """Where the cursor stops."""
        run = max(self.shown_runs, key=lambda run: run.extent[1])
        if self.state.view is View.METRIC and not self.compared and self.metric:
            return run.metrics[self.metric].steps
        return max(run.metrics.values(), key=len, default=EMPTY).steps

    @cached_property
    def lens(self) -> Lens:
        state, (first, last) = self.state, self.extent
        if first <= (last - first) / 20:
            first = 0
        end = (
            self._room_to_grow(state.span or last - first, last)
            if state.window_end is None
            else state.window_end
        )
        return Lens(
            first_step=max(0, end - state.span) if state.span else first,
            last_step=end,
            smoothing=SMOOTHING[state.smoothing],
            log=state.log,
            clip_outliers=state.clip_outliers,
            by_time=state.by_time,
            normalised=state.normalised,
        )

    def passes(self, target: Pane | View, *texts: str) -> bool:
        return matches(self.state.filters.get(target, ""), *texts)

    def titled(self, title: str, target: Pane | View) -> str:
        text = self.state.filters.get(target)
        return f"{title} /{text}" if text else title

    def _room_to_grow(self, span: int, last: int) -> int:
        """A live chart's edge moves in strides, so that most new steps redraw only its tip."""
        growing = [run for run in self.shown_runs if run.progress.state is State.LIVE]
        if not growing or span < 10:
            return last
        stride = max(1, round(round_step(span, 20)))
        limit = max(last, *(run.progress.max_steps or 2 * last for run in growing))
        return min(limit, math.ceil(last / stride) * stride)


def matches(query: str, *texts: str) -> bool:
    """Each word of `query` must occur in the texts, in any letter case. `*` stands for anything."""
    text = " ".join(texts).lower() if query else ""
    return all(
        word in text or ("*" in word and fnmatchcase(text, f"*{word}*")) for word in query.lower().split()
    )
