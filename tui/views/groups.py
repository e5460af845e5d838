"""View 8, second page: which configuration won?"""

from functools import partial

from textual.binding import Binding

from grpotop.analysis.comparison.contests import Comparison, compare
from grpotop.analysis.comparison.groups import SeedGroup
from grpotop.analysis.comparison.measures import EVALUATION, REWARD, default_measure, measures_of
from grpotop.analysis.comparison.seeds import seed_groups
from grpotop.analysis.filters import run_matches
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.snapshot import Snapshot
from grpotop.tui import marks
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import next_in_cycle
from grpotop.tui.views.content.group_details import SelectedGroup, group_chart, group_details
from grpotop.tui.views.content.group_table import GroupTable
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.widgets.key_groups import LISTS, MARKS, MARKS_ALL, MOVE, OPENS
from grpotop.widgets.panes.list_pane import Heading, ListContent
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import NO_TEXT, TextContent
from grpotop.widgets.run_list import RunList


class GroupList(RunList):
    """A list of seed groups. Its keys for marking and opening are disabled, since the view handles them."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("mark", "open")


class GroupsView(ListAndTextView):
    """The groups of seeds, ranked. A row's key is that of the group's first run."""

    LISTS_RUNS = True
    BINDINGS = [
        Binding("space", "mark", "compare", tooltip=MARKS, group=MOVE),
        Binding("enter", "open", "open", tooltip=OPENS, group=MOVE),
        Binding("a", "mark_all", "mark all", tooltip=MARKS_ALL, group=LISTS),
        Binding(
            "m", "measure", "measure", tooltip="rank groups by reward, eval or a pinned metric", group=LISTS
        ),
    ]

    def __init__(self) -> None:
        super().__init__(GroupList())
        self._chosen_measure: str | None = None
        self._first_run_key: str | None = None
        """The run that was selected when the page first opened."""
        self._follows_selection = False
        """Whether the selected run's group is highlighted. Until the user moves, the best group is."""

    @property
    def run_order(self) -> list[str]:
        return self.list_pane.row_keys

    def rows(self, data: ViewData) -> ListContent:
        if self._first_run_key is None:
            self._first_run_key = data.run.key
        if data.run.key != self._first_run_key:
            self._follows_selection = True
        self.list_pane.filter_text = data.choices.run_filter

        comparison = self._comparison(data)
        measure = self._measure(data)
        table = GroupTable(comparison, measure, data.choices.marked, data.palette)
        groups = {_key_of(group): group for group in comparison.groups}
        selected = self._selected(data)
        return ListContent(
            f"Groups, by {measure} {comparison.contests[0].steps.text}" if groups else "Groups",
            _keys_and_headings(comparison),
            lambda key, width: table.row(groups[key], width),
            passes=lambda query, key: any(run_matches(query, run) for run in groups[key].runs),
            highlighted=_key_of(selected.group) if selected else None,
            columns=table.heading,
            if_empty="Nothing matches.",
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        selected = self._selected(data)
        if selected is None:
            return NO_TEXT
        lines = partial(group_details, selected, self._comparison(data), data.palette)
        return TextContent(selected.group.name, lines, subject=key)

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        selected = self._selected(data)
        return group_chart(data, selected) if selected else None

    def on_list_pane_highlighted(self) -> None:
        self._follows_selection = True

    def action_mark(self) -> None:
        selected = self._selected(self.dashboard.data)
        if selected:
            self.dashboard.select_run(_key_of(selected.group))
            self.dashboard.set_marks(marks.toggled(self.dashboard.choices.marked, selected.group.runs))

    def action_mark_all(self) -> None:
        groups = self._comparison(self.dashboard.data).groups
        self.dashboard.toggle_all_marks([group.runs for group in groups])

    async def action_open(self) -> None:
        """Open the overview on the highlighted group. Its seeds are marked, so that they are drawn as one."""
        selected = self._selected(self.dashboard.data)
        if selected:
            seeds = selected.group.runs
            self.dashboard.select_run(_key_of(selected.group))
            if len(seeds) > 1 and not marks.is_marked(self.dashboard.choices.marked, seeds):
                self.action_mark()
        await self.dashboard.action_open_run()

    def action_measure(self) -> None:
        """Rank the groups by the next measure. If there is only one, also explain how to get another."""
        data = self.dashboard.data
        measures = measures_of(data.listed_runs, data.choices.pins)
        if len(measures) == 1:
            missing = "a validation score" if measures == [REWARD] else "a training reward"
            self.dashboard.show_toast(f"No run has {missing}. To rank by a metric, pin it with space.")
        self._chosen_measure = next_in_cycle(measures, self._measure(data))
        self.dashboard.redraw()

    def _measure(self, data: ViewData) -> str:
        if self._chosen_measure and self._chosen_measure in (REWARD, EVALUATION, *data.choices.pins):
            return self._chosen_measure
        return default_measure(data.snapshot.runs)

    def _comparison(self, data: ViewData) -> Comparison:
        return _compare_listed_groups(data.snapshot, data.listed_runs, self._measure(data))

    def _selected(self, data: ViewData) -> SelectedGroup | None:
        """Return the group to highlight: the best at first, and the selected run's after a move."""
        candidates = []
        for contest in self._comparison(data).contests:
            candidates += [SelectedGroup(group, contest) for group in contest.groups]
        if self._follows_selection:
            for candidate in candidates:
                if data.run in candidate.group.runs:
                    return candidate
        return candidates[0] if candidates else None


def _key_of(group: SeedGroup) -> str:
    return group.runs[0].key


def _keys_and_headings(comparison: Comparison) -> list[str | Heading]:
    """List the groups' keys, with a heading before every contest but the first."""
    keys: list[str | Heading] = []
    for index, contest in enumerate(comparison.contests):
        if index > 0:
            keys.append(
                Heading(f"Measured otherwise, and not comparable with those above, {contest.steps.text}")
            )
        keys += map(_key_of, contest.groups)
    return keys


@remembered
def _compare_listed_groups(snapshot: Snapshot, listed_runs: tuple[Run, ...], measure: str) -> Comparison:
    """Compare the seed groups in which at least one run passes the user's filter.

    Each such group is compared with all its seeds. Ranking only the seeds that pass the filter could favour a
    group by chance.
    """
    listed = set(listed_runs)
    runs: list[Run] = []
    for seeds in _seed_groups(snapshot):
        if not listed.isdisjoint(seeds):
            runs += seeds
    return compare(runs, measure)


@remembered
def _seed_groups(snapshot: Snapshot) -> list[list[Run]]:
    return seed_groups(snapshot.runs)
