"""The table of seed groups. The seeds and the mean always show, and other columns show if they fit."""

from collections.abc import Callable

from msgspec.structs import replace
from rich.segment import Segment
from rich.style import Style

from grpotop.analysis.comparison.contests import Comparison
from grpotop.analysis.comparison.groups import SeedGroup
from grpotop.analysis.comparison.measures import EVALUATION
from grpotop.analysis.comparison.settings import setting_text
from grpotop.analysis.summary import alarm_title
from grpotop.tables import ESSENTIAL, TableColumn, columns_that_fit, total_width, width_for
from grpotop.trainers.settings import short_name
from grpotop.tui.marks import Marks
from grpotop.widgets.cells import Line, fitted, padded, shortened, span, width_of
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.run_list import mark_of
from grpotop.widgets.theme.glyphs import SEVERITY
from grpotop.widgets.theme.palette import Palette

_GroupColumn = TableColumn[SeedGroup]

# These widths are our own choice.
_WIDEST_COLUMN = 24
_WIDEST_NAME_OR_VERDICT = 48
_WIDEST_MEASURE_HEADING = 16
_NARROWEST_FIRST_LABEL = 8
_NARROWEST_VERDICT = 9
_FINDING_WIDTH = 24
_NARROWEST_FINDING = 14  # Less of a finding's name than this says nothing, so only its symbol is shown.
# Every row reserves room for the comparison letter (2 cells), the start of the verdict and the finding's
# symbol.
_FINDING_MARK_WIDTH = 2
_RESERVED_WIDTH = 2 + _NARROWEST_VERDICT + _FINDING_MARK_WIDTH
# When space is short, this many label columns take priority over the evaluation column.
_LABELS_BEFORE_EVALUATION = 2
# This many label columns take priority over the full verdict and the finding's name.
_LABELS_BEFORE_VERDICT = 3


class GroupTable:
    """The table of seed groups, built for one frame.

    A row has label columns (the name and the settings that differ between groups), figure columns (seeds,
    mean and evaluation), the verdict, and the worst finding.
    """

    def __init__(self, comparison: Comparison, measure: str, marked: Marks, palette: Palette) -> None:
        self._groups = comparison.groups
        self._marked = marked
        self._palette = palette

        self._labels = [self._setting_column(setting) for setting in comparison.settings]
        if comparison.needs_names:
            self._labels.insert(0, self._column("group", lambda group: group.name, _WIDEST_NAME_OR_VERDICT))

        seeds = self._column("seeds", lambda group: group.seeds_text)
        mean = self._column(shortened(measure, _WIDEST_MEASURE_HEADING), lambda group: group.mean_text)
        self._figures = [replace(seeds, importance=ESSENTIAL), replace(mean, importance=ESSENTIAL)]
        if measure != EVALUATION and any(group.evaluation_text for group in self._groups):
            self._figures.append(self._column(EVALUATION, lambda group: group.evaluation_text))

        self._verdicts = self._column("", lambda group: group.verdict.value, _WIDEST_NAME_OR_VERDICT)

    def heading(self, width: int) -> Line:
        columns = self._fitting_labels(width) + self._fitting_figures(width)
        indent = "   " if self._marked else " "
        headings = [padded(column.heading, column.width - 1) for column in columns]
        return [span(indent + " ".join(headings), self._palette.quiet)]

    def row(self, group: SeedGroup, width: int) -> Line:
        palette = self._palette
        line = [mark_of(group.runs[0], self._marked, palette)]
        for column in self._fitting_labels(width):
            short_texts = shortened_apart(tuple(map(column.text, self._groups)), column.width - 1)
            line.append(span(padded(short_texts[column.text(group)], column.width), palette.plain))
        for column in self._fitting_figures(width):
            line.append(Segment(column.align(column.text(group)), palette.strong))
        # If the row is too narrow, truncate the verdict so that the finding's symbol stays visible.
        verdict_width = max(1, min(self._verdicts.width, width - width_of(line) - _FINDING_MARK_WIDTH))
        verdict = Segment(group.verdict.value, self._verdict_style(group))
        line += fitted([verdict], verdict_width - 1, palette.plain)
        line.append(Segment(" ", palette.plain))
        return [*line, self._finding(group, width - width_of(line))]

    def _column(
        self, heading: str, text_of: Callable[[SeedGroup], str], max_width: int = _WIDEST_COLUMN
    ) -> _GroupColumn:
        """Make a column that is as wide as its texts, up to `max_width`.

        The texts are computed in advance, because shortening one row's label needs those of all rows.
        """
        texts = {group: text_of(group) for group in self._groups}
        return TableColumn(heading, texts.__getitem__, width_for(heading, texts.values(), max_width))

    def _setting_column(self, setting: str) -> _GroupColumn:
        return self._column(short_name(setting), lambda group: setting_text(group.settings.get(setting)))

    def _fitting_figures(self, width: int) -> list[_GroupColumn]:
        """Choose the figure columns that fit, after reserving room for the first label columns."""
        room = width - _RESERVED_WIDTH - total_width(self._labels[:_LABELS_BEFORE_EVALUATION])
        return columns_that_fit(self._figures, room)

    def _fitting_labels(self, width: int) -> list[_GroupColumn]:
        """Choose the label columns that fit, such as the settings that differ between the groups.

        The first always shows, though it may be narrowed. The next few take room before the verdict does. Any
        others get only what is left after the full verdict and the finding's name.
        """
        if not self._labels:
            return []
        room = width - _RESERVED_WIDTH - total_width(self._fitting_figures(width))
        first, *others = self._labels
        first_width = max(_NARROWEST_FIRST_LABEL, min(first.width, room))
        labels = [replace(first, width=first_width, importance=ESSENTIAL), *others]
        main_labels = columns_that_fit(labels, room)[:_LABELS_BEFORE_VERDICT]
        further_labels = labels[labels.index(main_labels[-1]) + 1 :]

        # `_RESERVED_WIDTH` already includes the narrowest form of the verdict.
        rest_of_verdict = self._verdicts.width - _NARROWEST_VERDICT
        room_left = room - total_width(main_labels) - rest_of_verdict - _FINDING_WIDTH
        return main_labels + columns_that_fit(further_labels, room_left)

    def _verdict_style(self, group: SeedGroup) -> Style:
        if group.is_first and len(group.values) > 1:
            return self._palette.ink(self._palette.good, bold=True)
        return self._palette.plain if group.is_within_noise else self._palette.quiet

    def _finding(self, group: SeedGroup, width: int) -> Segment:
        """Name the worst finding among a group's seeds, or say that they are not checked or assessed."""
        palette = self._palette
        alarm = group.worst_alarm
        if alarm:
            text = SEVERITY[alarm.severity]
            if width >= _NARROWEST_FINDING:
                text += f" {alarm_title(alarm, group.runs)}"
            return Segment(text, palette.ink(palette.of_severity(alarm.severity)))
        if not all(run.health.is_checked for run in group.runs):
            return Segment("checking…", palette.quiet)
        if not group.is_assessed:
            return Segment("? not assessed", palette.quiet)
        return Segment("", palette.quiet)
