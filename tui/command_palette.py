"""The entries of the command palette (`ctrl+p`): views, runs, metrics and actions."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import cast

from msgspec import Struct
from textual.binding import Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from grpotop.formatting import printable
from grpotop.tui.dashboard import Dashboard
from grpotop.tui.key_table import key_label
from grpotop.tui.pages import PAGES
from grpotop.widgets.key_groups import MOVE

# The number of results is limited because each takes time to lay out.
_MAX_HITS = 200
_KIND_CELLS = 8


class _PaletteEntry(Struct, frozen=True):
    """One thing that the command palette can open or do."""

    kind: str
    name: str
    run: Callable[[], object]
    key: str = ""

    @property
    def display(self) -> Content:
        """Return the entry's line. Names come from logs, so they are never read as markup."""
        kind = self.kind.ljust(_KIND_CELLS)
        key = f"  {key_label(self.key)}" if self.key else ""
        return Content.assemble((kind, "not bold dim"), printable(self.name), (key, "$primary"))


class CommandProvider(Provider):
    """The source of the command palette's entries."""

    async def discover(self) -> Hits:
        """Yield the entries that are listed before anything is typed."""
        for entry in list(islice(self._entries(), _MAX_HITS)):
            yield DiscoveryHit(entry.display, entry.run, entry.name)

    async def search(self, query: str) -> Hits:
        """Yield the best matches first. Among equal scores, the entry with the shorter name comes first."""
        matcher = self.matcher(query)
        shortest_first = sorted(self._entries(), key=lambda entry: len(entry.name))
        scores = {entry: matcher.match(f"{entry.kind} {entry.name}") for entry in shortest_first}
        matches = [entry for entry in shortest_first if scores[entry]]
        matches.sort(key=lambda entry: -scores[entry])
        for entry in matches[:_MAX_HITS]:
            yield Hit(scores[entry], entry.display, entry.run, entry.name)

    def _entries(self) -> Iterator[_PaletteEntry]:
        dashboard = cast(Dashboard, self.screen)
        data = dashboard.data
        if data.snapshot.runs:
            for page in PAGES:
                yield _PaletteEntry("view", page.name, partial(dashboard.open_view, page), page.key)
        yield from self._action_entries(dashboard)
        for run in data.snapshot.runs:
            yield _PaletteEntry("run", run.name, partial(dashboard.select_run, run.key))
        for metric in data.run.metrics:
            yield _PaletteEntry("metric", metric, partial(dashboard.select_metric, metric))

    def _action_entries(self, dashboard: Dashboard) -> Iterator[_PaletteEntry]:
        """Yield an entry for each active binding that has a line in the help, without repeating a line."""
        listed_texts = set()
        for key, active in dashboard.active_bindings.items():
            text = active.tooltip
            if text and text not in listed_texts and _is_worth_listing(active.binding):
                listed_texts.add(text)
                run_action = partial(self.app.run_action, active.binding.action, active.node)
                yield _PaletteEntry("action", text, run_action, key)


def _is_worth_listing(binding: Binding) -> bool:
    """Return False for directional keys, such as `next_run(1)`, and for the palette's own key."""
    takes_arguments = "(" in binding.action
    only_moves = binding.group == MOVE and takes_arguments
    return not only_moves and binding.action != "command_palette"
