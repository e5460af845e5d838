"""View 2, second page: how does it do on held-out data, and which checkpoint should be kept?"""

from dataclasses import replace

from rich.segment import Segment
from textual.binding import Binding

from grpotop.analysis.checkpoints import Scored, ranking
from grpotop.analysis.validation import trend_text, validation_score
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.tui import timeline
from grpotop.tui.charts import evaluation_chart, metric_chart, role_chart
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import ZoomedView
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.widgets.cells import Line, padded, paragraph, span
from grpotop.widgets.key_groups import COPIES, LISTS, MOVE, OPENS
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.panes.list_pane import Heading, Rows
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import TextContent
from grpotop.widgets.theme.glyphs import sparkline, value_text

_ranking = remembered(ranking)


class ValidationView(ListAndTextView, ZoomedView):
    """A row's key is a set's metric, or a checkpoint's path."""

    KEY = "2"
    PAGE = "validation"
    BINDINGS = [
        Binding("c", "copy", "copy path", tooltip=COPIES, group=LISTS),
        Binding("enter", "open", "open", tooltip=OPENS, group=MOVE),
    ]

    _opened_on: str | None = None

    def rows(self, data: ViewData) -> Rows:
        run, palette, found = data.run, data.palette, _ranking(data.run)
        sets = {metric: name for name, metric in run.roles.validation.items()}
        saved = _checkpoints(run)
        longest = max(
            map(len, [*sets.values(), *(row.checkpoint.path.name for row in saved.values())]), default=0
        )
        cells = max(15, min(longest, self.app.size.width // 4)) + 1

        def draw_set(metric: str, width: int) -> Line:
            series = run.metrics[metric]
            name = shortened_apart(tuple(sets.values()), cells - 1)[sets[metric]]
            spark = sparkline(series, min(len(series), 20, width - cells - 55))
            return [
                span(padded(name, cells), palette.plain),
                Segment(f"{_figures(series)}  {trend_text(series):17}", palette.plain),
                Segment(spark, palette.ink(palette.line(1))),
            ]

        def draw_checkpoint(row: Scored) -> Line:
            remark = found.remark(row.checkpoint)
            if row.checkpoint == found.best:
                remark += "" if found.by_validation else " by reward"
                remark += ", within noise" if found.is_within_noise else ""
            ink = palette.ink(palette.good, bold=True) if found.marks(row.checkpoint) else palette.quiet
            return [
                span(padded(row.checkpoint.path.name, cells), palette.plain),
                Segment("eval ", palette.quiet),
                Segment(f"{row.validation_text or value_text(None):9}", palette.plain),
                Segment("reward ", palette.quiet),
                Segment(f"{value_text(row.reward):9}", palette.plain),
                Segment(("★ " if row.checkpoint == found.best else "") + remark, ink),
            ]

        keys: list[str | Heading] = []
        if sets:
            titles = f"{'first':>9}{'best':>9}{'at step':>9}{'latest':>9}  trend"
            keys += [Heading(f"{'Validation sets':{cells}}{titles}"), *sets]
        if saved:
            keys += [Heading("Checkpoints on disk"), *saved]
        is_new = run.checkpoints is not None and self._opened_on != run.key
        self._opened_on = run.key if is_new else self._opened_on
        return Rows(
            "Validation and checkpoints",
            keys,
            lambda key, width: draw_set(key, width) if key in sets else draw_checkpoint(saved[key]),
            highlighted=str(found.best.path) if is_new and found.best else None,
            subject=run.key,
            if_empty="This run logs no validation score. If it has one, name it as eval_reward under [roles] "
            "in config.toml.",
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        run, palette = data.run, data.palette
        verdict = "Looking for checkpoints…" if run.checkpoints is None else _ranking(run).verdict
        score, notes = validation_score(run), []
        if key in _checkpoints(run):
            notes = [f"{key}", "Its reward is the mean of the rows round its step."]
            notes += [f"Its eval is the {score.label}."] if score and len(run.roles.validation) > 1 else []

        def lines(width: int) -> list[Line]:
            return [
                *paragraph(verdict, width, palette.strong),
                *paragraph("\n".join(notes), width, palette.quiet),
            ]

        return TextContent("Which checkpoint?", lines, run.key)

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        run, row = data.run, _checkpoints(data.run).get(key or "")
        alone = replace(data, choices=replace(data.choices, marked={}))
        if key and not row:
            panel = metric_chart(alone, key)
        else:
            panel = evaluation_chart(alone) if _ranking(run).by_validation else role_chart(alone, Role.REWARD)
        if not panel:
            return None
        steps = tuple(one.step for one in run.checkpoints or ())
        cursor = row.checkpoint.step if row and data.choices.cursor is None else data.choices.cursor
        return replace(panel, chart=replace(panel.chart, checkpoints=steps), cursor=cursor)

    def action_copy(self) -> None:
        """With a set highlighted, the best checkpoint's."""
        run = self.dashboard.data.run
        row = _checkpoints(run).get(self.list_pane.highlighted or "")
        if checkpoint := row.checkpoint if row else _ranking(run).best:
            self.app.copy_to_clipboard(str(checkpoint.path).encode(errors="replace").decode())
            self.dashboard.tell(f"Sent {checkpoint.path} to the clipboard.")
        else:
            self.dashboard.tell(_ranking(run).verdict)

    async def action_open(self) -> None:
        dashboard, key = self.dashboard, self.list_pane.highlighted
        if row := _checkpoints(dashboard.data.run).get(key or ""):
            dashboard.choices = timeline.parked(dashboard.data, row.checkpoint.step)
            await dashboard.action_open_run()
        elif key:
            await dashboard.select_metric(key)


def _checkpoints(run: Run) -> dict[str, Scored]:
    return {str(row.checkpoint.path): row for row in _ranking(run).rows}


def _figures(series: Series) -> str:
    finite = series.finite()
    top = int(finite.values.argmax()) if len(finite) else None
    best, step = (
        (value_text(None), "") if top is None else (value_text(finite.values[top]), finite.steps[top])
    )
    return f"{value_text(series.values[0]):>9}{best:>9}{step:>9}{value_text(series.at(None)):>9}"
