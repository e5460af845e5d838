"""The Textual app: its theme, its link to the monitor, and the keys that work on every screen."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from textual.binding import Binding
from textual.filter import LineFilter, NoColor
from textual.message import Message

from grpotop.analysis.events import EventKind, EventTracker, RunEvent
from grpotop.config import THEMES
from grpotop.formatting import printable
from grpotop.model.finding import Severity
from grpotop.monitor import Monitor
from grpotop.tui.choices import Choices
from grpotop.tui.command_palette import CommandProvider
from grpotop.tui.dashboard import Dashboard
from grpotop.tui.key_table import HelpRow, help_sections
from grpotop.tui.pages import PAGES, Page
from grpotop.widgets.key_groups import APP
from grpotop.widgets.metric_picker import MetricPicker
from grpotop.widgets.run_list import RunList
from grpotop.widgets.textual_internals import PacedApp
from grpotop.widgets.theme.ascii import AsciiFilter
from grpotop.widgets.theme.palette import Depth, Palette, palette_for, theme_for

# The event tracker delays a run's death until the cause is known or a wait has passed. An event can therefore
# become due without a new snapshot, so the tracker is also polled on a timer.
_EVENT_POLL_SECONDS = 1
# A toast stays long enough for a user who hears the bell to switch to the terminal and read it.
_ALERT_TOAST_SECONDS = 20


class SnapshotPublished(Message):
    """A message that the monitor has a new snapshot.

    The message carries no data. Its handler reads the newest snapshot, so old ones cannot queue up.
    """


class Grpotop(PacedApp, inherit_bindings=False):
    """The app, which passes the monitor's snapshots to the dashboard and alerts the user to failures."""

    CSS_PATH = Path(__file__).with_name("app.tcss")
    COMMANDS = {CommandProvider}
    ALLOW_SELECT = False
    BINDINGS = [
        Binding("t", "next_theme", tooltip="dark or light theme", group=APP),
        Binding("ctrl+p", "command_palette", tooltip="find a view, run, metric or action by name", group=APP),
        Binding("ctrl+l", "redraw", priority=True, tooltip="redraw the screen", group=APP),
        Binding("ctrl+z", "suspend_process", priority=True, tooltip="suspend, until fg", group=APP),
        Binding("question_mark", "help", "help", tooltip="help", group=APP),
        Binding("q", "quit", "quit", tooltip="quit", group=APP),
        Binding("ctrl+c", "quit", priority=True, group=APP),
    ]

    def __init__(
        self,
        monitor: Monitor,
        choices: Choices,
        depth: Depth,
        *,
        first_page: Page | None = None,
        theme: str = THEMES[0],
        ascii_only: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Make the app. If `first_page` is given, the app opens on it with the sidebar hidden."""
        self._line_filters: list[LineFilter] = []
        if depth is Depth.NONE:
            self._line_filters.append(NoColor())
        if ascii_only:
            self._line_filters.append(AsciiFilter())
        super().__init__()
        self.monitor = monitor
        self.dashboard = Dashboard(monitor, choices, first_page, clock)
        self._colour_depth = depth
        self._ascii_only = ascii_only
        self._event_tracker = EventTracker(time.time())
        for name in THEMES:
            self.register_theme(theme_for(name, depth))
        self.theme = theme

    @property
    def palette(self) -> Palette:
        return palette_for(self.theme, self._colour_depth, self._ascii_only)

    @classmethod
    def help_sections(cls) -> dict[str, list[HelpRow]]:
        """Return the rows of the help screen for all the app's keys, grouped by section title."""
        views = [page.view_class() for page in PAGES]
        return help_sections([MetricPicker, RunList, Dashboard, *views, cls])

    def get_default_screen(self) -> Dashboard:
        return self.dashboard

    def get_line_filters(self) -> Sequence[LineFilter]:
        return self._line_filters

    def on_mount(self) -> None:
        # The first snapshot is the event tracker's baseline, so earlier failures raise no alert.
        self._event_tracker.process_snapshot(self.monitor.snapshot, time.time())
        self.set_interval(_EVENT_POLL_SECONDS, self._alert_on_new_events)
        self.app_resume_signal.subscribe(self, lambda _: self.action_redraw())

    def watch_files(self) -> None:
        """Start the monitor, and show each snapshot that it publishes."""
        self.monitor.start(lambda: self.post_message(SnapshotPublished()))

    async def finish_key(self) -> None:
        """Wait until a key press has taken effect.

        The monitor is paused until the next frame is drawn, so that its threads do not delay the response.
        Any key press also ends the automatic selection of runs.
        """
        self.monitor.pause()
        self.dashboard.lock_selection()
        await super().finish_key()
        self.call_after_refresh(self.monitor.resume)

    def on_snapshot_published(self) -> None:
        """Show the newest snapshot, and ring the bell if grpotop itself has just started to fail."""
        had_errors = bool(self.dashboard.snapshot.errors)
        snapshot = self.monitor.snapshot
        self.dashboard.show_snapshot(snapshot)
        if snapshot.errors and not had_errors:
            self.bell()
        self._alert_on_new_events()

    def _alert_on_new_events(self) -> None:
        """Ring the bell once, and show a toast for each new death, stall and critical finding."""
        events = self._event_tracker.process_snapshot(self.monitor.snapshot, time.time())
        alerts = [event for event in events if _deserves_alert(event)]
        if alerts:
            self.bell()
        for event in alerts:
            is_in_the_header = event.kind is EventKind.DIED and event.run.key == self.dashboard.data.run.key
            if is_in_the_header:
                continue  # A toast would only repeat that, and would cover the advice.
            text = printable(f"{event.run.name}: {event.message}")
            self.notify(text, severity="error", timeout=_ALERT_TOAST_SECONDS, markup=False)

    def action_next_theme(self) -> None:
        self.theme = THEMES[(THEMES.index(self.theme) + 1) % len(THEMES)]
        self.monitor.saver.save_change(partial(replace, theme=self.theme), self.dashboard.show_toast)

    def action_redraw(self) -> None:
        self.screen.refresh(layout=True)

    async def action_help(self) -> None:
        from grpotop.tui.help import HelpScreen

        await self.push_screen(HelpScreen(self.help_sections()))


def _deserves_alert(event: RunEvent) -> bool:
    return event.kind in (EventKind.DIED, EventKind.STALLED) or event.severity is Severity.CRITICAL
