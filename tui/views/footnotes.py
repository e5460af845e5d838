"""The lines under the charts: the top finding, and what limits the data."""

from collections.abc import Iterator, Sequence

from rich.segment import Segment

from grpotop.analysis.progress import next_checkpoint
from grpotop.formatting import count, duration
from grpotop.model.run import Finding, Kind, Run, State
from grpotop.tui.view_data import ViewData
from grpotop.widgets.panes.panel_grid import Footnote
from grpotop.widgets.theme.glyphs import SEVERITY
from grpotop.widgets.theme.palette import Palette

_CALLBACK_FIX = "callbacks=[grpotop.GrpotopCallback()]"
_LONGEST_SAVE_GAP_SECONDS = 24 * 3600  # Our own choice.


def footnotes(data: ViewData, findings: Sequence[Finding] = (), *, in_full: bool = False) -> list[Footnote]:
    """Unless `in_full`, only what makes the charts mislead is told."""
    run, palette, notes = data.run, data.palette, []
    if run.ending and in_full:  # The header has the rest.
        notes.append(Footnote(Segment(" → ", palette.ink(palette.accent)), run.ending.advice, palette.plain))
    if findings := [one for one in findings if one.kind is not Kind.DIED]:
        top = findings[0]
        mark = Segment(f" {SEVERITY[top.severity]} ", palette.ink(palette.of_severity(top.severity)))
        notes.append(
            Footnote(mark, f"{run.name}: {top.message}" if data.compared else top.message, palette.plain)
        )
    if problems := run.read_problems or (data.snapshot.notices[:1] if in_full else ()):
        ink = palette.ink(palette.warning)
        notes.append(Footnote(Segment(" ! ", ink), "; ".join(problems), ink))
    remarks = _remarks(run, data.now, in_full=in_full)
    return [*notes, *(remark(text, palette) for text in remarks)]


def remark(text: str, palette: Palette) -> Footnote:
    return Footnote(Segment(" ", palette.quiet), text, palette.quiet)


def _remarks(run: Run, now: float, *, in_full: bool) -> Iterator[str]:
    if run.steps_inferred:
        yield "Steps are inferred: this log names none, so its rows are counted"
    if run.is_starting and run.metrics:
        yield "A new launch has logged nothing; charts show the last one"
    elif run.progress.step is not None and run.progress.step < run.extent[1]:
        yield f"A new launch is at step {run.progress.step} with no rows yet; charts show the last one"
    if in_full and run.roles.guessed:
        yield "? marks a role guessed from a name. To correct it, set [roles] in config.toml"
    if in_full and run.checkpoints_only and _may_be_alive(run, now):
        yield f"Checkpoints only{_next_checkpoint(run, now)}. Fix: {_CALLBACK_FIX}"
    if in_full and run.restarts:
        replaced = f", replacing {count(run.replaced_rows, 'row')}" if run.replaced_rows else ""
        yield f"↻ Restarted at step {run.restarts[-1]}{replaced}"


def _may_be_alive(run: Run, now: float) -> bool:
    if run.progress.state is State.QUIET:
        return now - (run.progress.updated_at or now) < _LONGEST_SAVE_GAP_SECONDS
    return run.progress.state.is_going


def _next_checkpoint(run: Run, now: float) -> str:
    progress, step = run.progress, next_checkpoint(run)
    if step is None or progress.step is None:
        return ""
    if progress.state is State.LIVE and progress.seconds_per_step and progress.updated_at:
        wait = progress.updated_at + (step - progress.step) * progress.seconds_per_step - now
        return f", next at step {step}" + (f" in {duration(wait)}" if wait > 0 else "")
    return f", next at step {step}"
