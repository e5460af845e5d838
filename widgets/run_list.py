"""The runs, each with its state, progress and alarms."""

from collections.abc import Mapping, Sequence
from functools import cache

from rich.segment import Segment
from textual.binding import Binding

from grpotop.analysis.filters import run_matches
from grpotop.analysis.summary import brief_cause, done_text
from grpotop.analysis.trend import recent_mean
from grpotop.formatting import number
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.widgets.cells import Line, cells_in, padded, shortened, span
from grpotop.widgets.key_groups import MARKS, MOVE, OPENS
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.panes.list_pane import ListPane, Rows
from grpotop.widgets.theme.glyphs import badge, state_mark, tag
from grpotop.widgets.theme.palette import Palette

_STRIP_NAME_CELLS = 24
_LEAST_WIDTH_FOR_REWARD = 140  # Of the terminal.


class RunList(ListPane):
    """Its rows' keys are the runs' keys."""

    BINDINGS = [
        Binding("space", "mark", "compare", tooltip=MARKS, group=MOVE),
        Binding("enter", "open", "open", tooltip=OPENS, group=MOVE),
    ]

    async def action_mark(self) -> None:
        await self.run_action("screen.mark_run")

    async def action_open(self) -> None:
        await self.run_action("screen.open_run")

    def show_runs(self, by_key: Mapping[str, Run], selected: Run, marked: Mapping[str, int]) -> None:
        palette = self.palette

        @cache
        def names(cells: int) -> dict[str, str]:
            return shortened_apart(tuple(run.name for run in by_key.values()), cells)

        def draw(key: str, width: int) -> Line:
            run = by_key[key]
            reward, alarms = recent_mean(run.series(Role.REWARD)), badge(run, palette)
            facts, mark = done_text(run).rjust(5), mark_of(run, marked, palette)
            if self.app.size.width >= _LEAST_WIDTH_FOR_REWARD:
                facts += ("" if reward is None else number(reward, 3)).rjust(7)
            cells = width - 4 - len(facts) - len(mark.text)
            name = names(cells)[run.name]
            if run.ending:
                room = max(len(facts), width - 6 - len(mark.text) - cells_in(name))
                facts = " " + shortened(brief_cause(run.ending), room - 1)
            return [
                state_mark(run, palette),
                mark,
                span(padded(name, width - 4 - len(facts) - len(mark.text)), palette.plain),
                Segment(facts, palette.quiet),
                Segment(alarms.text.rjust(3), alarms.style),
            ]

        title = "Runs, with recent mean reward" if self.app.size.width >= _LEAST_WIDTH_FOR_REWARD else "Runs"
        self.show_rows(
            Rows(title, list(by_key), draw, lambda query, key: run_matches(query, by_key[key]), selected.key)
        )


def mark_of(run: Run, marked: Mapping[str, int], palette: Palette) -> Segment:
    """A marked run's letter in the legends, in its colour."""
    slot = marked.get(run.key)
    if slot is None:
        return Segment("   " if marked else " ", palette.plain)
    return Segment(f" {tag(slot)} ", palette.ink(palette.line(slot), bold=True))


def run_strip(
    runs: Sequence[Run], selected: Run, marked: Mapping[str, int], palette: Palette, width: int
) -> Line:
    """The list in one line, for when there is no room for it. It starts near the selected run."""
    index = runs.index(selected) if selected in runs else 0
    names = shortened_apart(tuple(run.name for run in runs), _STRIP_NAME_CELLS)
    cells = [len(names[run.name]) + 4 + 2 * (run.key in marked) for run in runs[: index + 1]]
    start = next(
        one for one in range(max(0, index - width), index + 1) if sum(cells[one:]) < width or one == index
    )
    line = [Segment("…" if start else " ", palette.quiet)]
    for run in runs[start : start + width // 4]:
        style = palette.ink(palette.text, bold=True, reverse=True) if run is selected else palette.quiet
        gap = mark_of(run, marked, palette) if run.key in marked else Segment(" ", palette.plain)
        name = span(names[run.name], style)
        line += [state_mark(run, palette), gap, name, Segment("  ", palette.plain)]
    return line
