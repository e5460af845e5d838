"""View 2, second page: how does it do on held-out data, and which checkpoint should be kept?"""

from msgspec.structs import replace
from textual.binding import Binding

from grpotop.analysis.checkpoint_ranking import ranking
from grpotop.analysis.checkpoints import ScoredCheckpoint
from grpotop.analysis.validation import validation_score
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.tui.charts import evaluation_chart, metric_chart, role_chart
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import ZoomableView
from grpotop.tui.views.content.validation_table import ValidationTable, checkpoints_by_key
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.widgets.cells import Line, paragraph
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.key_groups import COPIES, LISTS, MOVE, OPENS
from grpotop.widgets.panes.list_pane import ListContent
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import TextContent

_NO_VALIDATION = (
    "No validation score was recognised. If the run logs one, name it as eval_reward under [roles] in "
    "config.toml."
)

_ranking = remembered(ranking)


class ValidationView(ListAndTextView, ZoomableView):
    """The validation sets and the checkpoints. A row's key is a set's metric, or a checkpoint's path."""

    BINDINGS = [
        Binding("c", "copy", "copy path", tooltip=COPIES, group=LISTS),
        Binding("enter", "open", "open", tooltip=OPENS, group=MOVE),
    ]

    _listed_run_key: str | None = None
    """The run whose checkpoints were last listed. When the run changes, its best one is highlighted."""

    def rows(self, data: ViewData) -> ListContent:
        run = data.run
        ranked = _ranking(run)
        highlighted = None
        if run.checkpoints is not None and run.key != self._listed_run_key:
            self._listed_run_key = run.key
            highlighted = str(ranked.best.path) if ranked.best else None
        table = ValidationTable(run, ranked, data.palette, max_name_width=self.app.size.width // 4)
        return ListContent(
            "Validation and checkpoints",
            table.keys_and_headings(),
            table.row,
            highlighted=highlighted,
            subject=run.key,
            if_empty=_NO_VALIDATION,
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        run = data.run
        verdict = "Looking for checkpoints…" if run.checkpoints is None else _ranking(run).verdict
        row = _checkpoint_row(run, key)
        notes = _checkpoint_notes(run, row) if row else ""

        def lines(width: int) -> list[Line]:
            return paragraph(verdict, width, data.palette.strong) + paragraph(
                notes, width, data.palette.quiet
            )

        return TextContent("Which checkpoint?", lines, subject=run.key)

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        """Chart the highlighted validation set, or else the metric that ranks the checkpoints.

        The checkpoints' steps are marked on the axis. If the user has set no cursor, the chart's cursor is at
        the highlighted checkpoint.
        """
        row = _checkpoint_row(data.run, key)
        run_alone = replace(data, choices=replace(data.choices, marked={}))
        set_metric = key if row is None else None
        panel = metric_chart(run_alone, set_metric) if set_metric else _ranking_chart(run_alone)
        if panel is None:
            return None
        cursor = data.choices.cursor
        if cursor is None and row:
            cursor = row.checkpoint.step
        steps = tuple(checkpoint.step for checkpoint in data.run.checkpoints or ())
        return replace(panel, chart=replace(panel.chart, checkpoints=steps), cursor=cursor)

    def action_copy(self) -> None:
        """Copy the highlighted checkpoint's path, or the best checkpoint's if a set is highlighted."""
        run = self.dashboard.data.run
        row = _checkpoint_row(run, self.list_pane.highlighted)
        checkpoint = row.checkpoint if row else _ranking(run).best
        if checkpoint:
            self.send_to_clipboard(str(checkpoint.path), description=str(checkpoint.path))
        else:
            self.dashboard.show_toast(_ranking(run).verdict)

    async def action_open(self) -> None:
        """Open the overview at the highlighted checkpoint's step, or the metric view on a validation set."""
        key = self.list_pane.highlighted
        row = _checkpoint_row(self.dashboard.data.run, key)
        if row:
            self.place_cursor(row.checkpoint.step)
            await self.dashboard.action_open_run()
        elif key:
            await self.dashboard.select_metric(key)


def _checkpoint_row(run: Run, key: str | None) -> ScoredCheckpoint | None:
    return None if key is None else checkpoints_by_key(_ranking(run)).get(key)


def _checkpoint_notes(run: Run, row: ScoredCheckpoint) -> str:
    """Return the checkpoint's full path, and notes on how its reward and eval figures are computed."""
    notes = [str(row.checkpoint.path), "Its reward is the mean of the rows round its step."]
    score = validation_score(run)
    if score and len(run.roles.validation) > 1:
        notes.append(f"Its eval is the {score.label}.")
    return "\n".join(notes)


def _ranking_chart(data: ViewData) -> ChartPanel | None:
    if _ranking(data.run).by_validation:
        return evaluation_chart(data)
    return role_chart(data, Role.REWARD)
