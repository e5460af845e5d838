"""The line of view tabs, and the footer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec import Struct
from rich.segment import Segment
from textual.events import Click
from textual.message import Message

from grpotop.tui.key_table import key_label
from grpotop.tui.pages import Page, first_pages, next_page, pages_of
from grpotop.widgets.canvas import Canvas
from grpotop.widgets.cells import Line, span, spread, width_of

_ALWAYS_SHOWN_HINTS = ("help", "quit")


class _TabsFormat(Struct, frozen=True):
    """One level of abbreviation of the tab bar."""

    title_letters: int | None
    """How many letters of an inactive view's title are shown. None shows all of it, after a space."""
    shows_page_names: bool
    """Whether the open view's pages are listed by name. Otherwise a counter such as `1/3` is shown."""
    padding: str = ""
    """What follows each inactive view's title."""


_FORMATS_LONGEST_FIRST = (
    _TabsFormat(title_letters=None, shows_page_names=True, padding=" "),
    _TabsFormat(title_letters=None, shows_page_names=True),
    _TabsFormat(title_letters=9, shows_page_names=True),
    _TabsFormat(title_letters=4, shows_page_names=True),
    _TabsFormat(title_letters=3, shows_page_names=True),
    _TabsFormat(title_letters=4, shows_page_names=False),
    _TabsFormat(title_letters=3, shows_page_names=False),
    _TabsFormat(title_letters=0, shows_page_names=True),
    _TabsFormat(title_letters=0, shows_page_names=False),
)


class _Tab(Struct, frozen=True):
    """A clickable part of the tab bar, and the page that a click on it opens."""

    page: Page
    line: Line


class ViewTabs(Canvas):
    """The tab bar: a tab for each view on the left, and the open view's pages on the right."""

    @dataclass
    class Clicked(Message):
        """The user has clicked on the tab of a view or a page."""

        page: Page

    def __init__(self) -> None:
        super().__init__()
        self._tabs: list[_Tab] = []

    def show_current(self, current: Page) -> None:
        self.paint_line(partial(self._draw, current))

    def on_click(self, event: Click) -> None:
        right_edge = 0
        for tab in self._tabs:
            right_edge += width_of(tab.line)
            if event.x < right_edge:
                self.post_message(self.Clicked(tab.page))
                return

    def _draw(self, current: Page, width: int) -> Line:
        """Draw the tabs in the longest format that fits, and store them so that clicks can be located."""
        for tabs_format in _FORMATS_LONGEST_FIRST:
            view_tabs = [self._view_tab(view, current, tabs_format) for view in first_pages()]
            page_tabs = self._page_tabs(current, tabs_format)
            spare_cells = width - sum(width_of(tab.line) for tab in view_tabs + page_tabs)
            if spare_cells >= 0:
                break
        gap = _Tab(current, [Segment(" " * spare_cells, self.palette.plain)])
        self._tabs = [*view_tabs, gap, *page_tabs]
        line = []
        for tab in self._tabs:
            line += tab.line
        return line

    def _view_tab(self, view: Page, current: Page, tabs_format: _TabsFormat) -> _Tab:
        """Make the tab of `view`. The open view's tab is highlighted and is never abbreviated."""
        palette = self.palette
        if view.key == current.key:
            style = palette.ink(palette.accent, bold=True, reverse=True)
            return _Tab(current, [Segment(f" {view.key} {view.tab_title} ", style)])
        letters = tabs_format.title_letters
        title = f" {view.tab_title}{tabs_format.padding}" if letters is None else view.tab_title[:letters]
        return _Tab(
            view, [Segment(f" {view.key}", palette.ink(palette.accent)), Segment(title, palette.quiet)]
        )

    def _page_tabs(self, current: Page, tabs_format: _TabsFormat) -> list[_Tab]:
        """Make the tabs for the open view's pages. A view with a single page has none."""
        palette = self.palette
        pages = pages_of(current.key)
        if len(pages) == 1:
            return []
        if not tabs_format.shows_page_names:
            position = Segment(f" {pages.index(current) + 1}/{len(pages)}", palette.heading)
            return [_Tab(next_page(current), [position])]
        tabs = []
        for page in pages:
            if page is current:
                tabs.append(_Tab(page, [Segment(f"▸{page.name} ", palette.heading)]))
            else:
                tabs.append(_Tab(page, [Segment(f" {page.name} ", palette.quiet)]))
        return tabs


class KeyHints(Canvas):
    """The footer: hints for the active keys on the left, and any non-default modes on the right."""

    def show_hints(self, page: Page | None = None, modes: Sequence[str] = ()) -> None:
        """Show as many key hints as fit, starting with the keys of the focused widget.

        Room is reserved first for `modes` and for the hints of help and quit.
        """
        palette = self.palette
        keys_by_word = {}
        # Pressing the open view's key again turns to its next page, so that page's name is the hint.
        if page and next_page(page) is not page:
            keys_by_word[next_page(page).name] = page.key
        keys_by_word.update(self._active_keys_by_word())

        hints = {}
        for word, keys in keys_by_word.items():
            hints[word] = [Segment(f" {keys}", palette.heading), Segment(f" {word} ", palette.quiet)]
        always_shown = []
        for word in _ALWAYS_SHOWN_HINTS:
            always_shown += hints.pop(word, [])
        mode_note = [span(f" {', '.join(modes)} ", palette.ink(palette.warning))] if modes else []

        def draw(width: int) -> Line:
            room = width - width_of(always_shown) - width_of(mode_note)
            line: Line = []
            for hint in hints.values():
                if width_of(line + hint) <= room:
                    line += hint
            return spread(line + always_shown, mode_note, width, palette.plain)

        self.paint_line(draw)

    def _active_keys_by_word(self) -> dict[str, str]:
        """Map each word of the footer to the labels of its active keys, such as `run` to `[]`.

        Several actions can share a word. If one action has several keys, only its first key is shown.
        """
        labels_by_word: dict[str, dict[str, str]] = {}
        for key, active in self.screen.active_bindings.items():
            binding = active.binding
            if binding.show:
                labels_by_action = labels_by_word.setdefault(binding.description, {})
                labels_by_action.setdefault(binding.action, key_label(key))
        return {word: "".join(labels.values()) for word, labels in labels_by_word.items()}
