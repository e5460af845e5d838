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
from grpotop.widgets.cells import Line, cells_in, padded, shortened, span, width_of
from grpotop.widgets.key_groups import MARKS, MOVE, OPENS
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.panes.list_pane import ListContent, ListPane
from grpotop.widgets.theme.glyphs import badge, state_mark, tag
from grpotop.widgets.theme.palette import Palette

# These sizes are our own choices.
_DONE_CELLS = 5
_REWARD_CELLS = 7
_BADGE_CELLS = 3
_NAME_GAP = 2
_LEAST_TERMINAL_WIDTH_FOR_REWARD = 140
_STRIP_NAME_CELLS = 24
_STRIP_ENTRY_PADDING = 4  # The state's symbol and three spaces.
_STRIP_TAG_CELLS = 2


class RunList(ListPane):
    """A list of runs. The key of a row is the key of its run."""

    BINDINGS = [
        Binding("space", "mark", "compare", tooltip=MARKS, group=MOVE),
        Binding("enter", "open", "open", tooltip=OPENS, group=MOVE),
    ]

    async def action_mark(self) -> None:
        await self.run_action("screen.mark_run")

    async def action_open(self) -> None:
        await self.run_action("screen.open_run")

    def show_runs(self, runs_by_key: Mapping[str, Run], selected: Run, marked: Mapping[str, int]) -> None:
        """List the runs and highlight `selected`. `marked` has each compared run's legend slot, by key."""
        palette = self.palette
        shows_reward = self.app.size.width >= _LEAST_TERMINAL_WIDTH_FOR_REWARD

        @cache
        def short_names(cells: int) -> dict[str, str]:
            return shortened_apart(tuple(run.name for run in runs_by_key.values()), cells)

        def draw_row(key: str, width: int) -> Line:
            run = runs_by_key[key]
            marks = [state_mark(run, palette), mark_of(run, marked, palette)]
            room = width - width_of(marks) - _BADGE_CELLS
            facts = _progress_text(run, with_reward=shows_reward)
            name = short_names(room - len(facts))[run.name]
            if run.ending:
                # The cause replaces the progress, and may also use the cells that the name does not need.
                cause_cells = max(len(facts), room - cells_in(name) - _NAME_GAP)
                facts = " " + shortened(brief_cause(run.ending), cause_cells - 1)
            alarms = badge(run, palette)
            return [
                *marks,
                span(padded(name, room - len(facts)), palette.plain),
                Segment(facts, palette.quiet),
                Segment(alarms.text.rjust(_BADGE_CELLS), alarms.style),
            ]

        rows = ListContent(
            "Runs, with recent mean reward" if shows_reward else "Runs",
            list(runs_by_key),
            draw_row,
            passes=lambda query, key: run_matches(query, runs_by_key[key]),
            highlighted=selected.key,
        )
        self.show_rows(rows)


def _progress_text(run: Run, *, with_reward: bool) -> str:
    done = done_text(run).rjust(_DONE_CELLS)
    if not with_reward:
        return done
    reward = recent_mean(run.series(Role.REWARD))
    reward_text = "" if reward is None else number(reward, 3)
    return done + f" {reward_text}".rjust(_REWARD_CELLS)


def mark_of(run: Run, marked: Mapping[str, int], palette: Palette) -> Segment:
    """Draw the letter that a marked run has in the legends. Other runs get blanks that line up with it."""
    slot = marked.get(run.key)
    if slot is None:
        return Segment("   " if marked else " ", palette.plain)
    return Segment(f" {tag(slot)} ", palette.ink(palette.line(slot), bold=True))


def run_strip(
    runs: Sequence[Run], selected: Run, marked: Mapping[str, int], palette: Palette, width: int
) -> Line:
    """Draw the runs in one line, for when the list does not fit. It scrolls to show the selected run."""
    names = shortened_apart(tuple(run.name for run in runs), _STRIP_NAME_CELLS)
    start = _strip_start(runs, selected, marked, names, width)
    most_entries = width // _STRIP_ENTRY_PADDING
    line = [Segment("…" if start else " ", palette.quiet)]
    for run in runs[start : start + most_entries]:
        style = palette.ink(palette.text, bold=True, reverse=True) if run is selected else palette.quiet
        letter = mark_of(run, marked, palette) if run.key in marked else Segment(" ", palette.plain)
        line += [state_mark(run, palette), letter, span(names[run.name], style), Segment("  ", palette.plain)]
    return line


def _strip_start(
    runs: Sequence[Run], selected: Run, marked: Mapping[str, int], names: Mapping[str, str], width: int
) -> int:
    """Return the index of the first run to draw: the earliest that leaves room for the selected run."""
    if selected not in runs:
        return 0
    selected_index = runs.index(selected)
    used_cells = 0
    for index in range(selected_index, -1, -1):
        run = runs[index]
        used_cells += len(names[run.name]) + _STRIP_ENTRY_PADDING
        if run.key in marked:
            used_cells += _STRIP_TAG_CELLS
        if used_cells >= width:
            return min(index + 1, selected_index)
    return 0
