"""The line of view tabs, and the footer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from rich.segment import Segment
from textual.events import Click
from textual.message import Message

from grpotop.tui.key_table import key_label
from grpotop.tui.views import first_pages, next_page, pages_of
from grpotop.tui.views.base import View
from grpotop.widgets.canvas import Canvas
from grpotop.widgets.cells import Line, span, spread, width_of

_ALWAYS_HINTED = ("help", "quit")


@dataclass(frozen=True)
class _TabsForm:
    """How much the line of tabs spells out."""

    title_letters: int | None
    """How many letters the titles of the closed views get. None gives them in full, with spaces."""
    names_pages: bool


_FORMS_BY_LENGTH = (
    _TabsForm(title_letters=None, names_pages=True),
    _TabsForm(title_letters=9, names_pages=True),
    _TabsForm(title_letters=4, names_pages=True),
    _TabsForm(title_letters=3, names_pages=True),
    _TabsForm(title_letters=4, names_pages=False),
    _TabsForm(title_letters=3, names_pages=False),
    _TabsForm(title_letters=0, names_pages=True),
    _TabsForm(title_letters=0, names_pages=False),
)


@dataclass(frozen=True)
class _Tab:
    """A stretch of the line, and the page that a click on it opens."""

    page: type[View]
    line: Line


class ViewTabs(Canvas):
    """A tab for each view, and at the right the pages of the open one."""

    @dataclass
    class Clicked(Message):
        """The user has clicked on the tab of a view or a page."""

        page: type[View]

    def __init__(self) -> None:
        super().__init__()
        self._tabs: list[_Tab] = []

    def show_current(self, current: type[View]) -> None:
        self.paint_line(partial(self._draw, current))

    def on_click(self, event: Click) -> None:
        right_edge = 0
        for tab in self._tabs:
            right_edge += width_of(tab.line)
            if event.x < right_edge:
                self.post_message(self.Clicked(tab.page))
                return

    def _draw(self, current: type[View], width: int) -> Line:
        """Draw the tabs in the longest form that fits."""
        for form in _FORMS_BY_LENGTH:
            view_tabs = [self._view_tab(view, current, form) for view in first_pages()]
            page_tabs = self._page_tabs(current, form)
            spare_cells = width - sum(width_of(tab.line) for tab in view_tabs + page_tabs)
            if spare_cells >= 0:
                break
        gap = _Tab(current, [Segment(" " * spare_cells, self.palette.plain)])
        self._tabs = [*view_tabs, gap, *page_tabs]
        line = []
        for tab in self._tabs:
            line += tab.line
        return line

    def _view_tab(self, view: type[View], current: type[View], form: _TabsForm) -> _Tab:
        palette = self.palette
        if view.KEY == current.KEY:
            style = palette.ink(palette.accent, bold=True, reverse=True)
            return _Tab(current, [Segment(f" {view.KEY} {view.TAB} ", style)])
        title = f" {view.TAB} " if form.title_letters is None else view.TAB[: form.title_letters]
        return _Tab(
            view, [Segment(f" {view.KEY}", palette.ink(palette.accent)), Segment(title, palette.quiet)]
        )

    def _page_tabs(self, current: type[View], form: _TabsForm) -> list[_Tab]:
        palette = self.palette
        pages = pages_of(current.KEY)
        if len(pages) == 1:
            return []
        if not form.names_pages:
            position = Segment(f" {pages.index(current) + 1}/{len(pages)}", palette.heading)
            return [_Tab(next_page(current), [position])]
        tabs = []
        for page in pages:
            if page is current:
                tabs.append(_Tab(page, [Segment(f"▸{page.PAGE} ", palette.heading)]))
            else:
                tabs.append(_Tab(page, [Segment(f" {page.PAGE} ", palette.quiet)]))
        return tabs


class KeyHints(Canvas):
    """The footer: the keys that work now, nearest to the focus first, and at the right any unusual modes."""

    def show_hints(self, view: type[View] | None = None, modes: Sequence[str] = ()) -> None:
        palette = self.palette
        keys_by_word = {}
        if view and next_page(view) is not view:  # The view's own key turns to its next page.
            keys_by_word[next_page(view).PAGE] = view.KEY
        keys_by_word.update(self._active_keys_by_word())

        hints = {}
        for word, keys in keys_by_word.items():
            hints[word] = [Segment(f" {keys}", palette.heading), Segment(f" {word} ", palette.quiet)]
        closing_hints = []
        for word in _ALWAYS_HINTED:
            closing_hints += hints.pop(word, [])
        mode_note = [span(f" {', '.join(modes)} ", palette.ink(palette.warning))] if modes else []

        def draw(width: int) -> Line:
            room = width - width_of(closing_hints) - width_of(mode_note)
            line: Line = []
            for hint in hints.values():
                if width_of(line + hint) <= room:
                    line += hint
            return spread(line + closing_hints, mode_note, width, palette.plain)

        self.paint_line(draw)

    def _active_keys_by_word(self) -> dict[str, str]:
        """Return the keys for each word of the footer. An action that has several keys shows its first."""
        labels_by_word: dict[str, dict[str, str]] = {}
        for key, active in self.screen.active_bindings.items():
            binding = active.binding
            if binding.show:
                labels_by_action = labels_by_word.setdefault(binding.description, {})
                labels_by_action.setdefault(binding.action, key_label(key))
        return {word: "".join(labels.values()) for word, labels in labels_by_word.items()}
