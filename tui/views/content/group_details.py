"""The text and the chart under the table of groups."""

from msgspec import Struct
from msgspec.structs import replace

from grpotop.analysis.comparison.contests import Comparison, Contest, left_out_text
from grpotop.analysis.comparison.groups import GroupVerdict, SeedGroup
from grpotop.analysis.comparison.measures import EVALUATION, REWARD
from grpotop.analysis.comparison.settings import setting_text
from grpotop.analysis.significance import METHOD
from grpotop.formatting import count, number
from grpotop.model.terms import Role
from grpotop.trainers.settings import short_name
from grpotop.tui import timeline
from grpotop.tui.charts import evaluation_chart, metric_chart, role_chart
from grpotop.tui.view_data import ViewData
from grpotop.widgets.cells import Line, paragraph
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.theme.palette import Palette

_SEED_VALUE_WIDTH = 8
# The comparison slots of the chart's two lines. A trace's `colour` is its slot, so it also selects the label.
_BEST_SLOT = 0
_SELECTED_SLOT = 1


class SelectedGroup(Struct, frozen=True):
    """The highlighted group, and the contest in which it is ranked."""

    group: SeedGroup
    contest: Contest

    @property
    def best(self) -> SeedGroup:
        return self.contest.groups[0]


def group_details(
    selected: SelectedGroup, comparison: Comparison, palette: Palette, width: int
) -> list[Line]:
    """Explain a group's verdict, and list its settings, its seeds and its worst finding."""
    group = selected.group
    facts = [
        _settings_text(group, comparison),
        *_seed_lines(group, width),
        left_out_text([group], selected.contest),
    ]
    if group.worst_alarm:
        facts.append(group.worst_alarm.message)
    method = METHOD
    if selected.contest.source_text:
        method = f"The measure is {selected.contest.source_text}. {METHOD}"
    return [
        *paragraph(_explain_verdict(selected), width, palette.strong),
        *paragraph("\n".join(fact for fact in facts if fact), width, palette.plain),
        *paragraph(method, width, palette.quiet),
    ]


def _settings_text(group: SeedGroup, comparison: Comparison) -> str:
    """List a group's values of the settings that differ between groups."""
    values = group.settings
    settings = [setting for setting in comparison.settings if setting in values]
    return ", ".join(f"{short_name(setting)} {setting_text(values[setting])}" for setting in settings)


def _seed_lines(group: SeedGroup, width: int) -> list[str]:
    """List each seed's value and its run name, shortened to fit `width`."""
    name_width = max(1, width - _SEED_VALUE_WIDTH - 2)
    names = shortened_apart(tuple(run.name for run in group.values), name_width)
    return [f"{number(value):>{_SEED_VALUE_WIDTH}}  {names[run.name]}" for run, value in group.values.items()]


def _explain_verdict(selected: SelectedGroup) -> str:
    """Explain how the highlighted group compares with the best, and whether the gap exceeds seed noise."""
    group = selected.group
    best = selected.best
    if group.mean is None or best.mean is None:
        return f"It has no value {selected.contest.steps.text}, where the others are compared."
    if group.verdict is GroupVerdict.TIED:
        return f"It ties for the lead {selected.contest.steps.text}."
    if group is best:
        return _explain_lead(selected.contest)
    relation = "behind the best" if selected.contest.first_is_better else "below the highest"
    gap = f"It is {number(abs(best.mean - group.mean), 2)} {relation}"
    if group.verdict is GroupVerdict.TIED_SEEDS:
        return f"{gap}. On both sides every seed has the same score, so their noise is unknown."
    if group.is_within_noise is None:
        return f"{gap}. With one seed on either side, that cannot be told from luck."
    if group.is_within_noise:
        return f"{gap}. These seeds vary too much, or are too few, to show that the gap is real."
    return f"{gap}, which is more than seed noise."


def _explain_lead(contest: Contest) -> str:
    """Explain how certain the lead of the contest's best group is."""
    best, *others = contest.groups
    if not others:
        return "There is nothing to compare it with."
    if len(best.values) == 1:
        return "It leads, but with one seed that cannot be told from luck."
    text = f"It leads {contest.steps.text}."
    # `is_within_noise` is None when there are too few seeds to test. Such a group also counts as close.
    close = [group for group in others if group.values and group.is_within_noise is not False]
    if close:
        rivals = count(len(close), "other group")
        text += f" The seeds are too few, or vary too much, to prove its lead over {rivals}."
    return text


def group_chart(data: ViewData, selected: SelectedGroup) -> ChartPanel | None:
    """Chart the highlighted group beside the best one, over all their steps."""
    marked = {run.key: _BEST_SLOT for run in selected.best.runs}
    marked |= {run.key: _SELECTED_SLOT for run in selected.group.runs}
    choices = replace(
        timeline.following_newest(data.choices), marked=marked, run_key=selected.group.runs[0].key
    )
    both_groups = replace(data, choices=choices)
    panel = _measure_chart(both_groups, selected.contest.measure)
    if panel is None or not both_groups.compared:
        return panel
    first_label = "the best" if selected.contest.first_is_better else "the highest"
    labels = {_BEST_SLOT: first_label, _SELECTED_SLOT: "this group"}
    traces = tuple(replace(trace, label=labels[trace.colour], tag="━") for trace in panel.chart.traces)
    title = f"{panel.chart.title}, with the latest values"
    return replace(panel, chart=replace(panel.chart, title=title, traces=traces, has_legend=True))


def _measure_chart(data: ViewData, measure: str) -> ChartPanel | None:
    if measure == REWARD:
        return role_chart(data, Role.REWARD)
    if measure == EVALUATION:
        return evaluation_chart(data)
    return metric_chart(data, measure)
