"""The container that shows the open view, and remembers which pages were open before."""

from dataclasses import replace

from textual.actions import parse
from textual.binding import Binding
from textual.widgets import ContentSwitcher

from grpotop.tui.key_table import bindings_of
from grpotop.tui.pages import OVERVIEW_PAGE, Page, next_page, pages_of


class ViewSwitcher(ContentSwitcher):
    """A container that shows one view at a time. A view is made when it is first opened, and then kept."""

    def __init__(self, first_page: Page) -> None:
        first_view = first_page.view_class()()
        super().__init__(first_view, initial=first_view.id)
        self.page = first_page
        self.view = first_view
        self._views = {first_page: first_view}
        self._last_page_by_key: dict[str, Page] = {}
        self.previous_page = OVERVIEW_PAGE
        """The page that Esc goes back to."""

    async def open(self, page: Page) -> None:
        if page not in self._views:
            view_class = page.view_class()
            self._views[page] = view_class()
            await self.add_content(self._views[page])
        self.previous_page = self.page
        self._last_page_by_key[page.key] = page
        self.page = page
        self.view = self._views[page]
        self.current = self.view.id

    def page_for_key(self, key: str) -> Page:
        """Return the page that a digit key opens.

        If the key's view is already open, this is its next page. Otherwise it is the page last used there.
        """
        if key == self.page.key:
            return next_page(self.page)
        return self._last_page_by_key.get(key, pages_of(key)[0])

    def forwarded_bindings(self) -> list[Binding]:
        """Return copies of the open view's bindings for the dashboard, which forwards them to the view.

        The sidebar is not a child of the view, so without these copies the view's keys would not work while
        the sidebar has the focus.
        """
        bindings = bindings_of(type(self.view))
        return [replace(binding, action=f"in_view({binding.action!r})") for binding in bindings]

    def is_enabled(self, action: str) -> bool:
        """Return whether the open view can run one of its actions just now."""
        _, action_name, parameters = parse(action)
        return bool(self.view.check_action(action_name, parameters))
