"""The Textual app: its theme, its link to the monitor, and the keys that work on every screen."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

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
from grpotop.tui.help import HelpScreen
from grpotop.tui.key_table import HelpRow, help_sections
from grpotop.tui.views import VIEWS
from grpotop.tui.views.base import View
from grpotop.widgets.key_groups import APP
from grpotop.widgets.metric_picker import MetricPicker
from grpotop.widgets.run_list import RunList
from grpotop.widgets.textual_internals import PacedApp
from grpotop.widgets.theme.ascii import AsciiFilter
from grpotop.widgets.theme.palette import Depth, Palette, palette_for, theme_for

# A death is held back until its cause shows, so it may become news without a new snapshot.
_NEWS_POLL_SECONDS = 1
# Our own choice. It is long enough to turn to the terminal after the bell.
_BAD_NEWS_SECONDS = 20


class SnapshotPublished(Message):
    """The monitor has a new snapshot. The app always takes the newest, so a backlog cannot form."""


class Grpotop(PacedApp, inherit_bindings=False):
    """The app, which passes the monitor's snapshots to the dashboard and announces bad news."""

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
        first_view: type[View] | None = None,
        theme: str = THEMES[0],
        ascii_only: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Make the app. A `first_view` that is asked for opens without the sidebar."""
        self._line_filters: list[LineFilter] = []
        if depth is Depth.NONE:
            self._line_filters.append(NoColor())
        if ascii_only:
            self._line_filters.append(AsciiFilter())
        super().__init__()
        self.monitor = monitor
        self.dashboard = Dashboard(monitor, choices, first_view, clock)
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
        """Return every key of the app, by the section of the help that lists it."""
        return help_sections([MetricPicker, RunList, Dashboard, *VIEWS, cls])

    def get_default_screen(self) -> Dashboard:
        return self.dashboard

    def get_line_filters(self) -> Sequence[LineFilter]:
        return self._line_filters

    def on_mount(self) -> None:
        # What had happened before the app opened is not news.
        self._event_tracker.process_snapshot(self.monitor.snapshot, time.time())
        self.set_interval(_NEWS_POLL_SECONDS, self._announce_bad_news)
        self.app_resume_signal.subscribe(self, lambda _: self.action_redraw())

    def watch_files(self) -> None:
        """Start the monitor, and show each snapshot that it publishes."""
        self.monitor.start(lambda: self.post_message(SnapshotPublished()))

    async def finish_key(self) -> None:
        """Wait until a key has taken effect. The monitor is paused meanwhile, so that the answer is quick."""
        self.monitor.pause()
        self.dashboard.keep_selection()
        await super().finish_key()
        self.call_after_refresh(self.monitor.resume)

    def on_snapshot_published(self) -> None:
        had_errors = bool(self.dashboard.snapshot.errors)
        snapshot = self.monitor.snapshot
        self.dashboard.take_snapshot(snapshot)
        if snapshot.errors and not had_errors:
            self.bell()
        self._announce_bad_news()

    def _announce_bad_news(self) -> None:
        """Ring the bell once, and show a toast for each new death, stall and critical finding."""
        events = self._event_tracker.process_snapshot(self.dashboard.snapshot, time.time())
        bad_news = [event for event in events if _is_bad_news(event)]
        if bad_news:
            self.bell()
        for event in bad_news:
            text = printable(f"{event.run.name}: {event.message}")
            self.notify(text, severity="error", timeout=_BAD_NEWS_SECONDS, markup=False)

    def action_next_theme(self) -> None:
        self.theme = THEMES[(THEMES.index(self.theme) + 1) % len(THEMES)]
        self.monitor.saver.save_theme(self.theme)

    def action_redraw(self) -> None:
        self.screen.refresh(layout=True)

    async def action_help(self) -> None:
        await self.push_screen(HelpScreen(self.help_sections()))


def _is_bad_news(event: RunEvent) -> bool:
    return event.kind in (EventKind.DIED, EventKind.STALLED) or event.severity is Severity.CRITICAL
