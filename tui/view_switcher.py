"""The container that shows the open view, and remembers which pages were open before."""

from dataclasses import replace

from textual.actions import parse
from textual.binding import Binding
from textual.widgets import ContentSwitcher

from grpotop.tui.key_table import bindings_of
from grpotop.tui.views import VIEWS, next_page, pages_of
from grpotop.tui.views.base import View
from grpotop.tui.views.overview import Overview


def forwarded_bindings() -> list[Binding]:
    """Return copies of all the views' bindings for the dashboard, which forwards them to the open view.

    The sidebar is not a child of the view, so without these copies the view's keys would not work while the
    sidebar has the focus.
    """
    distinct_bindings = dict.fromkeys(bindings_of(*VIEWS))
    return [
        replace(binding, action=f"in_view({binding.key!r}, {binding.action!r})")
        for binding in distinct_bindings
    ]


class ViewSwitcher(ContentSwitcher):
    """A container that shows one view at a time. A view is made when it is first opened, and then kept."""

    def __init__(self, first_page: type[View]) -> None:
        first_view = first_page()
        super().__init__(first_view, initial=first_view.id)
        self.view = first_view
        self._views = {first_page: first_view}
        self._last_page_by_key: dict[str, type[View]] = {}
        self.previous_page: type[View] = Overview
        """The page that Esc goes back to."""

    async def open(self, page: type[View]) -> None:
        if page not in self._views:
            self._views[page] = page()
            await self.add_content(self._views[page])
        self.previous_page = type(self.view)
        self._last_page_by_key[page.KEY] = page
        self.view = self._views[page]
        self.current = self.view.id

    def page_for_key(self, key: str) -> type[View]:
        """Return the page that a digit key opens.

        If the key's view is already open, this is its next page. Otherwise it is the page last used there.
        """
        if key == self.view.KEY:
            return next_page(type(self.view))
        return self._last_page_by_key.get(key, pages_of(key)[0])

    def accepts(self, key: str, action: str) -> bool:
        """Return whether the open view binds `key` to `action`, and that action is currently enabled."""
        bindings = bindings_of(type(self.view))
        if not any(binding.key == key and binding.action == action for binding in bindings):
            return False
        _, action_name, parameters = parse(action)
        return bool(self.view.check_action(action_name, parameters))
