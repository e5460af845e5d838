"""View 8, second page: which configuration won?"""

from dataclasses import replace
from functools import lru_cache

from textual.binding import Binding

from grpotop.analysis.comparison import (
    EVALUATION,
    REWARD,
    TIED,
    Comparison,
    Contest,
    SeedGroup,
    compare,
    default_measure,
    left_out_text,
    measures_of,
)
from grpotop.analysis.filters import run_matches
from grpotop.analysis.seeds import seed_groups, setting_text
from grpotop.analysis.significance import METHOD
from grpotop.formatting import count, number
from grpotop.model.terms import Role
from grpotop.trainers.settings import short_name
from grpotop.tui import marks, timeline
from grpotop.tui.charts import evaluation_chart, metric_chart, role_chart
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.group_table import GroupTable
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.widgets.cells import Line, paragraph
from grpotop.widgets.key_groups import LISTS, MARKS, MARKS_ALL, MOVE, OPENS
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.panes.list_pane import Heading, Rows
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import TextContent
from grpotop.widgets.run_list import RunList

_seed_groups = lru_cache(maxsize=2)(seed_groups)
_compare = lru_cache(maxsize=2)(compare)


class GroupList(RunList):
    """A row's key is that of the group's first run. Marking and opening are left to the view."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("mark", "open")


class GroupsView(ListAndTextView):
    KEY, PAGE = "8", "groups"
    SIDEBAR_WIDTH = None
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
        self._opened_on: str | None = None
        self._follows_selection = False
        """Until the user moves, the page shows the best group, whichever run is selected."""

    @property
    def run_order(self) -> list[str]:
        return self.list_pane.row_keys

    @property
    def _measure(self) -> str:
        return self._chosen_measure or default_measure(self.dashboard.snapshot.runs)

    def rows(self, data: ViewData) -> Rows:
        self._opened_on = self._opened_on or data.run.key
        self._follows_selection |= data.run.key != self._opened_on
        self.list_pane.filter_text = data.choices.run_filter
        comparison, selected = self._comparison(data), self._selected(data)
        table = GroupTable(comparison, self._measure, data.choices.marked, data.palette)
        groups = {group.runs[0].key: group for group in comparison.groups}
        keys: list[str | Heading] = []
        for contest in comparison.contests:
            if contest is not comparison.contests[0]:
                keys.append(
                    Heading(f"Measured otherwise, and not comparable with those above, {contest.steps_text}")
                )
            keys += [group.runs[0].key for group in contest.groups]
        return Rows(
            f"Groups, by {self._measure} {comparison.contests[0].steps_text}" if groups else "Groups",
            keys,
            lambda key, width: table.row(groups[key], width),
            passes=lambda query, key: any(run_matches(query, run) for run in groups[key].runs),
            highlighted=selected[1].runs[0].key if selected else None,
            columns=table.heading,
            if_empty="Nothing matches.",
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        if not (selected := self._selected(data)):
            return TextContent("", lambda width: [])
        (contest, group), palette = selected, data.palette
        settings = (name for name in self._comparison(data).settings if name in group.settings)
        described = ", ".join(f"{short_name(name)} {setting_text(group.settings[name])}" for name in settings)
        source = f"The measure is {contest.source_text}. " if contest.source_text else ""
        remarks = [
            left_out_text([group], contest),
            group.worst_finding.message if group.worst_finding else "",
        ]

        def lines(width: int) -> list[Line]:
            names = shortened_apart(tuple(run.name for run in group.values), max(1, width - 10))
            seeds = (f"{number(value):>8}  {names[run.name]}" for run, value in group.values.items())
            facts = [described, *seeds, *remarks]
            return [
                *paragraph(_explained(group, contest), width, palette.strong),
                *paragraph("\n".join(filter(None, facts)), width, palette.plain),
                *paragraph(source + METHOD, width, palette.quiet),
            ]

        return TextContent(group.name, lines, key)

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        """The highlighted group beside the best."""
        if not (selected := self._selected(data)):
            return None
        contest, group = selected
        marked = {run.key: 0 for run in contest.groups[0].runs} | {run.key: 1 for run in group.runs}
        choices = replace(timeline.following(data.choices), marked=marked, run_key=group.runs[0].key)
        shown = replace(data, choices=choices)
        if self._measure == REWARD:
            panel = role_chart(shown, Role.REWARD)
        elif self._measure == EVALUATION:
            panel = evaluation_chart(shown)
        else:
            panel = metric_chart(shown, self._measure)
        if not panel or not shown.compared:
            return panel
        traces = tuple(
            replace(one, label="this group" if one.colour else "the best", tag="━")
            for one in panel.chart.traces
        )
        return replace(
            panel,
            chart=replace(
                panel.chart,
                title=f"{panel.chart.title}, with the latest values",
                traces=traces,
                has_legend=True,
            ),
        )

    def on_list_pane_highlighted(self) -> None:
        self._follows_selection = True

    def action_mark(self) -> None:
        if selected := self._selected(self.dashboard.data):
            self.dashboard.select_run(selected[1].runs[0].key)
            self.dashboard.mark(marks.toggled(self.dashboard.choices.marked, selected[1].runs))

    def action_mark_all(self) -> None:
        self.dashboard.mark_all([group.runs for group in self._comparison(self.dashboard.data).groups])

    async def action_open(self) -> None:
        if selected := self._selected(self.dashboard.data):
            runs = selected[1].runs
            self.dashboard.select_run(runs[0].key)
            if len(runs) > 1 and not marks.is_marked(self.dashboard.choices.marked, runs):
                self.action_mark()
        await self.dashboard.action_open_run()

    def action_measure(self) -> None:
        measures = measures_of(self.dashboard.data.listed_runs, self.dashboard.choices.pins)
        if len(measures) == 1:
            missing = "a validation score" if measures == [REWARD] else "a training reward"
            self.dashboard.tell(f"No run has {missing}. To rank by a metric, pin it with space.")
        place = measures.index(self._measure) if self._measure in measures else -1
        self._chosen_measure = measures[(place + 1) % len(measures)]
        self.dashboard.redraw()

    def _comparison(self, data: ViewData) -> Comparison:
        """A filter chooses whole groups. To choose among their seeds would rank by luck."""
        listed = set(data.listed_runs)
        groups = (group for group in _seed_groups(data.snapshot.runs) if not listed.isdisjoint(group))
        return _compare(tuple(run for group in groups for run in group), self._measure)

    def _selected(self, data: ViewData) -> tuple[Contest, SeedGroup] | None:
        """The group of the selected run, or else the best."""
        pairs = [(contest, group) for contest in self._comparison(data).contests for group in contest.groups]
        own = (pair for pair in pairs if data.run in pair[1].runs and self._follows_selection)
        return next(own, next(iter(pairs), None))


def _explained(group: SeedGroup, contest: Contest) -> str:
    best = contest.groups[0]
    if group.mean is None or best.mean is None:
        return f"It has no value {contest.steps_text}, where the others are compared."
    if group.verdict == TIED:
        return f"It ties for the lead {contest.steps_text}."
    if group is best and len(group.values) == 1:
        return (
            "It leads, but with one seed that cannot be told from luck."
            if contest.groups[1:]
            else "There is nothing to compare it with."
        )
    if group is best:
        close = sum(one.is_within_noise is not False for one in contest.groups[1:] if one.values)
        rest = f" {count(close, 'other group')} cannot be told from it." if close else ""
        return (
            f"It leads {contest.steps_text}.{rest}"
            if contest.groups[1:]
            else "There is nothing to compare it with."
        )
    gap = f"It is {number(abs(best.mean - group.mean), 2)} behind the best"
    if group.is_within_noise is None:
        return f"{gap}. With one seed on either side, that cannot be told from luck."
    if group.is_within_noise:
        return f"{gap}. These seeds vary too much, or are too few, to show that the gap is real."
    return f"{gap}, which is more than seed noise."
