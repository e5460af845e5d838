"""The top lines of the screen, which say whether a run is alive, how far it has got, and why it ended."""

from enum import IntEnum

from rich.segment import Segment

from grpotop.analysis.summary import age_text, done_text, outcome_text, place_text, slurm_text, step_text
from grpotop.formatting import count, duration, number
from grpotop.model.ending import Cause, Ending
from grpotop.model.finding import Severity
from grpotop.model.run import Run
from grpotop.widgets.cells import Line, shortened, span, spread, width_of
from grpotop.widgets.theme.glyphs import SEVERITY, STATE, badge, is_unassessed, meter, state_mark
from grpotop.widgets.theme.palette import Palette


class _Detail(IntEnum):
    """How much detail the header shows. The highest level that fits the width is used."""

    BARE = 0
    BRIEF = 1
    MEDIUM = 2
    LONG = 3
    FULL = 4


# A level of detail is used only if it leaves this many cells for the run's name, or the whole name fits.
_NAME_CELLS = {_Detail.FULL: 36, _Detail.LONG: 30, _Detail.MEDIUM: 24, _Detail.BRIEF: 18, _Detail.BARE: 12}
_LEAST_NAME_CELLS = 4
_METER_CELLS = {_Detail.FULL: 18, _Detail.LONG: 12}
_LEAST_WIDTH_FOR_HINT = 80


def header(run: Run, now: float, width: int, palette: Palette) -> Line:
    """Draw a run's name, progress and alarms, in as much detail as fits."""
    for detail in reversed(_Detail):
        gap = Segment(" " if detail is _Detail.BARE else "  ", palette.plain)
        facts = []
        for fact in _facts(run, now, detail, palette):
            facts += [gap, *fact]
        alarms = _alarms_in_words(run, palette) if detail >= _Detail.LONG else badge(run, palette)
        right = [gap, alarms, Segment(" ", palette.plain)]
        name_cells = width - 1 - width_of(facts) - width_of(right)
        if name_cells >= min(len(run.name), _NAME_CELLS[detail]):
            break
    name = span(" " + shortened(run.name, max(_LEAST_NAME_CELLS, name_cells)), palette.heading)
    return spread([name, *facts], right, width, palette.plain)


def _facts(run: Run, now: float, detail: _Detail, palette: Palette) -> list[Line]:
    """Draw the items that follow the run's name: its progress or outcome, Slurm job, age and problems."""
    facts = []
    if run.ending:
        facts.append(_outcome(run, run.ending, detail, palette))
    else:
        facts += _progress(run, detail, palette)
    facts.append(_slurm_job(run, now, detail, palette))
    facts.append(_age(run, now, detail, palette))
    facts.append(_read_problems(run, detail, palette))
    return [fact for fact in facts if fact]


def _outcome(run: Run, ending: Ending, detail: _Detail, palette: Palette) -> Line:
    """Draw how a run ended."""
    state = run.progress.state
    text = f"{state.value}: {ending.summary}" if detail is _Detail.BARE else outcome_text(run)
    return [span(f"{STATE[state]} {text}", palette.ink(palette.of_state(state), bold=True))]


def _progress(run: Run, detail: _Detail, palette: Palette) -> list[Line]:
    """Draw the state, the step, the share that is done, the pace and the time that is left."""
    progress = run.progress
    facts = [[state_mark(run, palette, with_word=True)]]
    if run.is_starting:
        text = "a new launch, with no step yet" if detail >= _Detail.MEDIUM else "starting"
        return [*facts, [Segment(text, palette.quiet)]]
    if progress.step is not None:
        label = "step " if detail >= _Detail.BRIEF else ""
        facts.append([Segment(label, palette.quiet), Segment(step_text(run), palette.strong)])
    if detail >= _Detail.MEDIUM:
        facts.append(_share_done(run, detail, palette))
        if progress.seconds_per_step:
            pace = number(progress.seconds_per_step, 2)
            facts.append([Segment(pace, palette.plain), Segment(" s/step", palette.quiet)])
    if detail >= _Detail.BRIEF and progress.eta_seconds is not None:
        facts.append([Segment("ETA ", palette.quiet), Segment(duration(progress.eta_seconds), palette.plain)])
    return facts


def _share_done(run: Run, detail: _Detail, palette: Palette) -> Line:
    """Draw the percentage that is done, with a progress bar at the higher levels of detail."""
    progress = run.progress
    if progress.fraction is None:
        return []
    if detail < _Detail.LONG:
        return [Segment(done_text(run), palette.plain)]
    bar = meter(progress.fraction, _METER_CELLS[detail], palette.of_state(progress.state), palette)
    return [*bar, Segment(f" {done_text(run)}", palette.plain)]


def _slurm_job(run: Run, now: float, detail: _Detail, palette: Palette) -> Line:
    if not run.slurm or detail is _Detail.BARE:
        return []
    seconds_left = run.slurm.seconds_left(now)
    if detail >= _Detail.MEDIUM:
        text = slurm_text(run, now)
    elif seconds_left is None:
        text = f"job {run.slurm.id}"
    else:
        text = f"{duration(seconds_left)} left"
    return [span(text, palette.quiet)]


def _age(run: Run, now: float, detail: _Detail, palette: Palette) -> Line:
    """Draw the age of the newest data, or the loading percentage while the logs are still being read."""
    is_still_loading = not run.is_loaded
    if is_still_loading:
        return [Segment(f"loading {run.loaded:.0%}", palette.ink(palette.warning))]
    if run.progress.may_have_hung:
        return [Segment("may have hung", palette.ink(palette.warning))]
    if run.progress.updated_at is None:
        if not run.sources:
            return []
        text = "age unknown"
    elif detail >= _Detail.LONG:
        text = f"updated {age_text(run, now)} ago"
    elif detail >= _Detail.BRIEF:
        text = f"{age_text(run, now)} ago"
    else:
        text = age_text(run, now)
    return [Segment(text, palette.quiet)]


def _read_problems(run: Run, detail: _Detail, palette: Palette) -> Line:
    problem_count = len(run.read_problems)
    if not problem_count or detail is _Detail.BARE:
        return []
    text = count(problem_count, "read problem") if detail is _Detail.FULL else f"!{problem_count}"
    return [Segment(text, palette.ink(palette.warning))]


def _alarms_in_words(run: Run, palette: Palette) -> Segment:
    """Count a run's alarms, as in `‼ 1 critical, 2 warnings`."""
    alarms = run.health.alarms
    if not alarms:
        return Segment("? not assessed" if is_unassessed(run) else "", palette.quiet)
    critical_count = sum(alarm.severity is Severity.CRITICAL for alarm in alarms)
    warning_count = len(alarms) - critical_count
    words = []
    if critical_count:
        words.append(f"{critical_count} critical")
    if warning_count:
        words.append(count(warning_count, "warning"))
    worst = alarms[0].severity
    return Segment(
        f"{SEVERITY[worst]} {', '.join(words)}", palette.ink(palette.of_severity(worst), bold=True)
    )


def ending_line(ending: Ending, hint: str, palette: Palette, width: int) -> Line:
    """Draw the log line that shows why a job ended, followed by its location and a key hint.

    If they do not all fit, the log line is cut, so that the location stays visible.
    """
    severity = Severity.NOTE if ending.cause is Cause.CANCELLED else Severity.CRITICAL
    text = ending.evidence
    if ending.frame:
        text += f", at {ending.frame}"
    mark = Segment(f" {SEVERITY[severity]} ", palette.ink(palette.of_severity(severity)))
    left = [mark, span(text, palette.plain)]

    right = []
    if ending.source:
        right.append(span(f" ({place_text(ending)})", palette.quiet))
    if hint and width >= _LEAST_WIDTH_FOR_HINT:
        right.append(Segment(f"  {hint} ", palette.ink(palette.accent)))

    if width_of(left + right) <= width:
        return left + right
    return spread(left, right, width, palette.plain)
