"""The lines under the charts: the top diagnosis or finding, read problems, and caveats about the data."""

from collections.abc import Sequence

from rich.segment import Segment

from grpotop.analysis.progress import next_checkpoint
from grpotop.analysis.summary import headline
from grpotop.formatting import count, duration
from grpotop.model.diagnosis import Diagnosis
from grpotop.model.finding import Finding, Kind
from grpotop.model.health import Concern
from grpotop.model.run import Run, State
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.tui.view_data import ViewData
from grpotop.widgets.panes.panel_grid import Footnote
from grpotop.widgets.theme.glyphs import SEVERITY
from grpotop.widgets.theme.palette import Palette

_CALLBACK_FIX = "callbacks=[grpotop.GrpotopCallback()]"
# A run with no new checkpoint for this long is assumed to be over, so it gets no advice on live logging.
_LONGEST_SAVE_GAP_SECONDS = 24 * 3600


def footnotes(data: ViewData, findings: Sequence[Finding] = ()) -> list[Footnote]:
    """List the footnotes of any chart view: the first of `findings`, read problems and caveats on steps."""
    return [
        *_top_concern(data, findings),
        *_problems(data.run.read_problems, data.palette),
        *(remark(text, data.palette) for text in _remarks_on_steps(data.run)),
    ]


def overview_footnotes(data: ViewData) -> list[Footnote]:
    """List the overview's footnotes, which add advice on the run's ending and notes on its sources."""
    run = data.run
    palette = data.palette
    notes = []
    if run.ending:  # The header says how the run ended, but has no room for the advice.
        notes.append(Footnote(Segment(" → ", palette.ink(palette.accent)), run.ending.advice, palette.plain))
    notes += _top_concern(data, run.health.concerns)
    notes += _problems(run.read_problems or data.snapshot.notices[:1], palette)
    remarks = _remarks_on_steps(run) + _remarks_on_sources(run, data.now)
    if data.snapshot.unread:
        remarks.append(f"{data.snapshot.unread_text}. View 8 says why")
    return notes + [remark(text, palette) for text in remarks]


def remark(text: str, palette: Palette) -> Footnote:
    """Make a footnote in muted text, with no symbol before it."""
    return Footnote(Segment(" ", palette.quiet), text, palette.quiet)


def _top_concern(data: ViewData, concerns: Sequence[Concern]) -> list[Footnote]:
    """Return a footnote for the first concern, if any. A death is skipped because the header shows it."""
    others = [concern for concern in concerns if concern.name != Kind.DIED.value]
    if not others:
        return []
    top = others[0]
    palette = data.palette
    mark = Segment(f" {SEVERITY[top.severity]} ", palette.ink(palette.of_severity(top.severity)))
    text = headline(top)
    if isinstance(top, Diagnosis):
        text += f". {top.advice}"
    if data.compared:
        text = f"{data.run.name}: {text}"
    return [Footnote(mark, text, palette.plain)]


def _problems(problems: Sequence[str], palette: Palette) -> list[Footnote]:
    """Make one footnote of all the problems, if there are any."""
    if not problems:
        return []
    style = palette.ink(palette.warning)
    return [Footnote(Segment(" ! ", style), "; ".join(problems), style)]


def _remarks_on_steps(run: Run) -> list[str]:
    """List caveats about the x axis: the steps were inferred, or they belong to an earlier launch."""
    remarks = []
    if run.steps_inferred:
        remarks.append("Steps are inferred, since this log names none")
    step = run.progress.step
    # Samples can be ahead of the log, as when a job has only checkpoints.
    logged = [series for name, series in run.metrics.items() if not name.startswith(DERIVED_PREFIX)]
    last_charted_step = max((series.last_step for series in logged if len(series)), default=0)
    if run.is_starting and run.metrics:
        remarks.append("A new launch has logged nothing; charts show the last one")
    elif step is not None and step < last_charted_step:
        remarks.append(f"A new launch is at step {step} with no rows yet; charts show the last one")
    return remarks


def _remarks_on_sources(run: Run, now: float) -> list[str]:
    """List caveats for guessed roles, a run that is read only from checkpoints, and a restart."""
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
    """Return whether the run is active, or is quiet but was updated recently enough to save again."""
    if run.progress.state is State.QUIET:
        quiet_seconds = now - (run.progress.updated_at or now)
        return quiet_seconds < _LONGEST_SAVE_GAP_SECONDS
    return run.progress.state.is_going


def _next_checkpoint_clause(run: Run, now: float) -> str:
    """Return a clause such as `, next at step 500 in 12m`, or "" if the next checkpoint is unknown."""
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
