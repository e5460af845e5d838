"""The lines under the charts: the top finding, and what limits the data."""

from collections.abc import Sequence

from rich.segment import Segment

from grpotop.analysis.progress import next_checkpoint
from grpotop.formatting import count, duration
from grpotop.model.finding import Finding, Kind
from grpotop.model.run import Run, State
from grpotop.tui.view_data import ViewData
from grpotop.widgets.panes.panel_grid import Footnote
from grpotop.widgets.theme.glyphs import SEVERITY
from grpotop.widgets.theme.palette import Palette

_CALLBACK_FIX = "callbacks=[grpotop.GrpotopCallback()]"
# A run that has saved nothing for this long is taken to be over. It is our own choice.
_LONGEST_SAVE_GAP_SECONDS = 24 * 3600


def footnotes(data: ViewData, findings: Sequence[Finding] = ()) -> list[Footnote]:
    """List the first of `findings`, and whatever would otherwise make the charts mislead."""
    return [
        *_top_finding(data, findings),
        *_problems(data.run.read_problems, data.palette),
        *(remark(text, data.palette) for text in _remarks_on_steps(data.run)),
    ]


def overview_footnotes(data: ViewData) -> list[Footnote]:
    """List the footnotes of every view, and also advice and facts that need telling only once."""
    run = data.run
    palette = data.palette
    notes = []
    if run.ending:  # The header says how the run ended, but has no room for the advice.
        notes.append(Footnote(Segment(" → ", palette.ink(palette.accent)), run.ending.advice, palette.plain))
    notes += _top_finding(data, run.health.findings)
    notes += _problems(run.read_problems or data.snapshot.notices[:1], palette)
    remarks = _remarks_on_steps(run) + _remarks_on_sources(run, data.now)
    return notes + [remark(text, palette) for text in remarks]


def remark(text: str, palette: Palette) -> Footnote:
    """Make a quiet footnote, with no mark."""
    return Footnote(Segment(" ", palette.quiet), text, palette.quiet)


def _top_finding(data: ViewData, findings: Sequence[Finding]) -> list[Footnote]:
    """Make a footnote of the first finding, if there is one. A death is left to the header."""
    others = [finding for finding in findings if finding.kind is not Kind.DIED]
    if not others:
        return []
    top = others[0]
    palette = data.palette
    mark = Segment(f" {SEVERITY[top.severity]} ", palette.ink(palette.of_severity(top.severity)))
    text = f"{data.run.name}: {top.message}" if data.compared else top.message
    return [Footnote(mark, text, palette.plain)]


def _problems(problems: Sequence[str], palette: Palette) -> list[Footnote]:
    """Make one footnote of all the problems, if there are any."""
    if not problems:
        return []
    style = palette.ink(palette.warning)
    return [Footnote(Segment(" ! ", style), "; ".join(problems), style)]


def _remarks_on_steps(run: Run) -> list[str]:
    """Say so if the charts' steps are not what they seem."""
    remarks = []
    if run.steps_inferred:
        remarks.append("Steps are inferred: this log names none, so its rows are counted")
    step = run.progress.step
    _, last_charted_step = run.extent
    if run.is_starting and run.metrics:
        remarks.append("A new launch has logged nothing; charts show the last one")
    elif step is not None and step < last_charted_step:
        remarks.append(f"A new launch is at step {step} with no rows yet; charts show the last one")
    return remarks


def _remarks_on_sources(run: Run, now: float) -> list[str]:
    """Say so if roles were guessed, only checkpoints are read, or the run was restarted."""
    remarks = []
    if run.roles.guessed:
        remarks.append("? marks a role guessed from a name. To correct it, set [roles] in config.toml")
    if run.checkpoints_only and _may_be_alive(run, now):
        remarks.append(f"Checkpoints only{_next_checkpoint_clause(run, now)}. Fix: {_CALLBACK_FIX}")
    if run.restarts:
        text = f"↻ Restarted at step {run.restarts[-1]}"
        if run.replaced_rows:
            text += f", replacing {count(run.replaced_rows, 'row')}"
        remarks.append(text)
    return remarks


def _may_be_alive(run: Run, now: float) -> bool:
    if run.progress.state is State.QUIET:
        quiet_seconds = now - (run.progress.updated_at or now)
        return quiet_seconds < _LONGEST_SAVE_GAP_SECONDS
    return run.progress.state.is_going


def _next_checkpoint_clause(run: Run, now: float) -> str:
    """Say at which step the next checkpoint is due and, for a live run, how soon."""
    progress = run.progress
    step = next_checkpoint(run)
    if step is None or progress.step is None:
        return ""
    clause = f", next at step {step}"
    if progress.state is State.LIVE and progress.seconds_per_step and progress.updated_at:
        due_at = progress.updated_at + (step - progress.step) * progress.seconds_per_step
        if due_at > now:
            clause += f" in {duration(due_at - now)}"
    return clause
