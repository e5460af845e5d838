"""The keys that rename, annotate and hide a run, or make it the baseline."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual.binding import Binding

from grpotop.model.run import Run
from grpotop.model.saved_state import SavedState
from grpotop.tui import run_labels
from grpotop.tui.prompt import TextPrompt
from grpotop.tui.views.base import next_in_cycle
from grpotop.widgets.key_groups import DECISIONS

if TYPE_CHECKING:
    from grpotop.tui.dashboard import Dashboard

_ONLY_IN_A_PANE = "This run has no file yet. If it ends without one, it is kept only until you quit."

RUN_BINDINGS = [
    Binding(
        "B",
        "toggle_baseline",
        "baseline",
        tooltip="make the run the baseline; again, none",
        group=DECISIONS,
    ),
    Binding("R", "rename_run", "rename", tooltip="rename the run", group=DECISIONS),
    Binding("W", "write_note", "note", tooltip="write a note on the run", group=DECISIONS),
    Binding(
        "H", "toggle_hiding", "hide", tooltip="hide the run; on a hidden run, undo that", group=DECISIONS
    ),
    Binding(
        "V",
        "toggle_hidden_runs",
        tooltip="list the hidden runs too; again, leave them out",
        group=DECISIONS,
    ),
]


class RunKeys:
    """What each of `RUN_BINDINGS` does to the selected run."""

    def __init__(self, dashboard: "Dashboard") -> None:
        self._dashboard = dashboard
        self._run = dashboard.data.run

    def toggle_baseline(self) -> None:
        current = self._dashboard.snapshot.baseline
        if current and current.key == self._run.key:
            self._save(partial(run_labels.with_baseline, None))
            self._dashboard.show_toast("There is no baseline now.")
        else:
            self._save(partial(run_labels.with_baseline, self._run))
            self._dashboard.show_toast(
                f"{self._run.name} is the baseline. It is drawn behind every other run."
            )

    async def rename_run(self) -> None:
        await self._ask("Name", self._run.name, run_labels.MOST_NAME_CHARACTERS, run_labels.with_name)

    async def write_note(self) -> None:
        await self._ask("Note", self._run.note, run_labels.MOST_NOTE_CHARACTERS, run_labels.with_note)

    def toggle_hiding(self) -> None:
        dashboard = self._dashboard
        self._save(partial(run_labels.with_hiding_toggled, self._run))
        if self._run.is_hidden:
            dashboard.show_toast(f"{self._run.name} is no longer hidden.")
            return
        dashboard.show_toast(f"{self._run.name} is hidden. V lists the hidden runs.")
        if not dashboard.choices.shows_hidden_runs and dashboard.view.run_order:
            dashboard.select_run(next_in_cycle(dashboard.view.run_order, self._run.key))

    def toggle_hidden_runs(self) -> None:
        dashboard = self._dashboard
        dashboard.choices = replace(
            dashboard.choices, shows_hidden_runs=not dashboard.choices.shows_hidden_runs
        )
        dashboard.show_snapshot(dashboard.monitor.snapshot)

    async def _ask(
        self,
        question: str,
        text: str,
        most_characters: int,
        change: Callable[[Run, str, SavedState], SavedState],
    ) -> None:
        def save(answer: str) -> None:
            self._save(partial(change, self._run, answer))
            if self._run.is_only_in_a_pane:
                self._dashboard.show_toast(_ONLY_IN_A_PANE)

        await self._dashboard.open_prompt(TextPrompt(question, text, most_characters, save))

    def _save(self, change: Callable[[SavedState], SavedState]) -> None:
        self._dashboard.monitor.saver.save_change(change, self._dashboard.show_toast, is_about_a_run=True)
