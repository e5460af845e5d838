"""The table of groups. Its mean always shows, and names, settings, eval and the finding share the rest."""

from collections.abc import Callable
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from grpotop.analysis.comparison import EVALUATION, Comparison, SeedGroup
from grpotop.analysis.seeds import setting_text
from grpotop.trainers.settings import short_name
from grpotop.tui.marks import Marks
from grpotop.widgets.cells import Line, fitted, padded, shortened, span, width_of
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.run_list import mark_of
from grpotop.widgets.theme.glyphs import SEVERITY
from grpotop.widgets.theme.palette import Palette

_NAME_CELLS, _SETTING_CELLS, _FINDING_CELLS = 48, 24, 24
_LEAST_VERDICT_CELLS = 9


class _GroupColumn(NamedTuple):
    title: str
    texts: dict[SeedGroup, str]
    cells: int


class GroupTable:
    def __init__(self, comparison: Comparison, measure: str, marked: Marks, palette: Palette) -> None:
        def column(
            title: str, text_of: Callable[[SeedGroup], str], most_cells: int = _SETTING_CELLS
        ) -> _GroupColumn:
            texts = {group: text_of(group) for group in comparison.groups}
            return _GroupColumn(title, texts, min(max(map(len, (title, *texts.values()))) + 2, most_cells))

        def setting_column(name: str) -> _GroupColumn:
            return column(short_name(name), lambda group: setting_text(group.settings.get(name)))

        self._marked, self._palette = marked, palette
        self._labels = (
            [column("group", lambda group: group.name, _NAME_CELLS)] if comparison.needs_names else []
        )
        self._labels += map(setting_column, comparison.settings)
        self._figures = [
            column("seeds", lambda group: group.seeds_text),
            column(shortened(measure, 16), lambda group: group.mean_text),
        ]
        has_evaluation = measure != EVALUATION and any(group.evaluation_text for group in comparison.groups)
        self._evaluation = [column(EVALUATION, lambda group: group.evaluation_text)] if has_evaluation else []
        self._verdicts = column("", lambda group: group.verdict, _NAME_CELLS)

    def heading(self, width: int) -> Line:
        titles = (
            padded(one.title, one.cells - 1)
            for one in (*self._fitting_labels(width), *self._fitting_figures(width))
        )
        return [span(("   " if self._marked else " ") + " ".join(titles), self._palette.quiet)]

    def row(self, group: SeedGroup, width: int) -> Line:
        line = [mark_of(group.runs[0], self._marked, self._palette)]
        for _, texts, cells in self._fitting_labels(width):
            text = shortened_apart(tuple(texts.values()), cells - 1)[texts[group]]
            line.append(span(padded(text, cells), self._palette.plain))
        for _, texts, cells in self._fitting_figures(width):
            line.append(Segment(texts[group].ljust(cells), self._palette.strong))
        # The verdict is cut before the finding's mark is.
        cells = max(1, min(self._verdicts.cells, width - width_of(line) - 2))
        verdict = fitted([Segment(group.verdict, self._verdict_style(group))], cells - 1, self._palette.plain)
        return [*line, *verdict, Segment(" ", self._palette.plain), self._finding(group)]

    def _fitting_figures(self, width: int) -> list[_GroupColumn]:
        """The evaluation gives way to the first two labels."""
        figures = [*self._figures, *self._evaluation]
        return figures if _room(width, [*figures, *self._labels[:2]]) >= 0 else self._figures

    def _fitting_labels(self, width: int) -> list[_GroupColumn]:
        """The first always shows. Three go before the whole verdict and the finding."""
        room = _room(width, self._fitting_figures(width))
        chosen = [one._replace(cells=max(8, min(one.cells, room))) for one in self._labels[:1]]
        for one in self._labels[1:]:
            kept_free = (
                self._verdicts.cells - _LEAST_VERDICT_CELLS + _FINDING_CELLS if len(chosen) >= 3 else 0
            )
            if sum(other.cells for other in (*chosen, one)) + kept_free <= room:
                chosen.append(one)
        return chosen

    def _verdict_style(self, group: SeedGroup) -> Style:
        if not group.is_within_noise:
            return self._palette.quiet
        return self._palette.ink(self._palette.good, bold=True) if group.is_best else self._palette.plain

    def _finding(self, group: SeedGroup) -> Segment:
        if finding := group.worst_finding:
            text = f"{SEVERITY[finding.severity]} {finding.kind.value.replace('_', ' ')}"
            return Segment(text, self._palette.ink(self._palette.of_severity(finding.severity)))
        if not all(run.health.is_checked for run in group.runs):
            return Segment("checking…", self._palette.quiet)
        return Segment("" if group.is_assessed else "? not assessed", self._palette.quiet)


def _room(width: int, columns: list[_GroupColumn]) -> int:
    """What is left beside them, the mark and the start of the verdict."""
    return width - 4 - sum(one.cells for one in columns) - _LEAST_VERDICT_CELLS
