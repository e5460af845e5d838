"""The table of a run's validation sets and its checkpoints."""

from rich.segment import Segment

from grpotop.analysis.checkpoint_ranking import Ranking
from grpotop.analysis.checkpoints import ScoredCheckpoint
from grpotop.analysis.validation import trend_text
from grpotop.model.run import Checkpoint, Run
from grpotop.model.series import Series
from grpotop.widgets.cells import Line, padded, span
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.panes.list_pane import Heading
from grpotop.widgets.theme.glyphs import sparkline, value_text
from grpotop.widgets.theme.palette import Palette

_SETS_TITLE = "Validation sets"
_FIGURE_HEADINGS = ("first", "best", "at step", "latest")
# These widths are our own choice.
_FIGURE_WIDTH = 9
_TREND_WIDTH = 17
_WIDEST_SPARKLINE = 20
_SPARKLINE_COLOUR = 1


def checkpoints_by_key(ranked: Ranking) -> dict[str, ScoredCheckpoint]:
    return {str(row.checkpoint.path): row for row in ranked.rows}


class ValidationTable:
    """The table, built for one frame. A row's key is a validation set's metric or a checkpoint's path."""

    def __init__(self, run: Run, ranked: Ranking, palette: Palette, max_name_width: int) -> None:
        self._run = run
        self._ranked = ranked
        self._palette = palette
        self._set_names = {metric: name for name, metric in run.roles.validation.items()}
        self._checkpoints = checkpoints_by_key(ranked)
        names = [*self._set_names.values(), *(row.checkpoint.path.name for row in ranked.rows)]
        longest_name = max(map(len, names), default=0)
        self._name_width = max(len(_SETS_TITLE), min(longest_name, max_name_width)) + 1

    def keys_and_headings(self) -> list[str | Heading]:
        keys: list[str | Heading] = []
        if self._set_names:
            heading = f"{_SETS_TITLE:{self._name_width}}{_aligned(*_FIGURE_HEADINGS)}  trend"
            keys += [Heading(heading), *self._set_names]
        if self._checkpoints:
            keys += [Heading("Checkpoints on disk"), *self._checkpoints]
        return keys

    def row(self, key: str, width: int) -> Line:
        if key in self._set_names:
            return self._set_row(key, width)
        return self._checkpoint_row(self._checkpoints[key])

    def _set_row(self, metric: str, width: int) -> Line:
        """Draw a validation set's name, its key scores, its trend and a sparkline."""
        palette = self._palette
        scores = self._run.metrics[metric]
        short_names = shortened_apart(tuple(self._set_names.values()), self._name_width - 1)
        room = width - self._name_width - len(_FIGURE_HEADINGS) * _FIGURE_WIDTH - 2 - _TREND_WIDTH
        curve = sparkline(scores, min(len(scores), _WIDEST_SPARKLINE, room))
        return [
            span(padded(short_names[self._set_names[metric]], self._name_width), palette.plain),
            Segment(f"{_figures(scores)}  {trend_text(scores):{_TREND_WIDTH}}", palette.plain),
            Segment(curve, palette.ink(palette.line(_SPARKLINE_COLOUR))),
        ]

    def _checkpoint_row(self, row: ScoredCheckpoint) -> Line:
        palette = self._palette
        evaluation = row.validation_text or value_text(None)
        is_marked = bool(self._ranked.marks(row.checkpoint))
        return [
            span(padded(row.checkpoint.path.name, self._name_width), palette.plain),
            Segment("eval ", palette.quiet),
            Segment(evaluation.ljust(_FIGURE_WIDTH), palette.plain),
            Segment("reward ", palette.quiet),
            Segment(value_text(row.reward).ljust(_FIGURE_WIDTH), palette.plain),
            Segment(
                self._remark(row.checkpoint),
                palette.ink(palette.good, bold=True) if is_marked else palette.quiet,
            ),
        ]

    def _remark(self, checkpoint: Checkpoint) -> str:
        """Return the note beside a checkpoint. The best one gets a star, and any caveat about its ranking."""
        ranked = self._ranked
        remark = ranked.remark(checkpoint)
        if checkpoint != ranked.best:
            return remark
        if not ranked.by_validation:
            remark += " by reward"
        if ranked.is_within_noise:
            remark += ", within noise"
        return f"★ {remark}"


def _figures(scores: Series) -> str:
    """Format a validation set's first score, best score, the step of the best, and latest score."""
    first = value_text(scores.values[0])
    latest = value_text(scores.latest)
    finite = scores.finite()
    if not len(finite):
        return _aligned(first, value_text(None), "", latest)
    best = finite.values.argmax()
    return _aligned(first, value_text(finite.values[best]), str(finite.steps[best]), latest)


def _aligned(*texts: str) -> str:
    return "".join(text.rjust(_FIGURE_WIDTH) for text in texts)
