"""The top line: is this run alive, and how far has it got?"""

from rich.segment import Segment

from grpotop.analysis.summary import age_text, done_text, outcome_text, place_text, slurm_text, step_text
from grpotop.formatting import count, duration, number
from grpotop.model.run import Cause, Ending, Run, Severity
from grpotop.widgets.cells import Line, shortened, span, spread, width_of
from grpotop.widgets.theme.glyphs import SEVERITY, STATE, badge, meter, state_mark
from grpotop.widgets.theme.palette import Palette


def header(run: Run, now: float, width: int, palette: Palette) -> Line:
    """Detail is dropped, level by level, until the line fits."""
    for detail in (4, 3, 2, 1, 0):
        gap = Segment("  " if detail else " ", palette.plain)
        facts = [segment for fact in _facts(run, now, detail, palette) for segment in (gap, *fact)]
        right = [
            gap,
            _alarms(run, palette) if detail > 2 else badge(run, palette),
            Segment(" ", palette.plain),
        ]
        room = width - 1 - width_of(facts) - width_of(right)
        if room >= min(len(run.name), 12 + 6 * detail):
            break
    name = span(" " + shortened(run.name, max(4, room)), palette.heading)
    return spread([name, *facts], right, width, palette.plain)


def _facts(run: Run, now: float, detail: int, palette: Palette) -> list[Line]:
    progress, label = run.progress, palette.quiet
    facts = _outcome(run, detail, palette) if run.ending else _progress(run, detail, palette)
    if run.slurm and detail:
        left = run.slurm.seconds_left(now)
        brief = f"job {run.slurm.id}" if left is None else f"{duration(left)} left"
        facts.append([span(slurm_text(run, now) if detail > 1 else brief, label)])
    if run.loaded < 1:
        facts.append([Segment(f"loading {run.loaded:.0%}", palette.ink(palette.warning))])
    elif progress.updated_at is not None:
        form = "updated {} ago" if detail > 2 else "{} ago" if detail else "{}"
        facts.append([Segment(form.format(age_text(run, now)), label)])
    elif run.sources:
        facts.append(
            [Segment("age unknown: file time is in the future" if detail > 3 else "age unknown", label)]
        )
    if run.read_problems and detail:
        text = count(len(run.read_problems), "read problem") if detail > 3 else f"!{len(run.read_problems)}"
        facts.append([Segment(text, palette.ink(palette.warning))])
    return facts


def _progress(run: Run, detail: int, palette: Palette) -> list[Line]:
    progress, label = run.progress, palette.quiet
    facts = [[state_mark(run, palette, with_word=True)]]
    if run.is_starting:
        return [*facts, [Segment("a new launch, with no step yet" if detail > 1 else "starting", label)]]
    if progress.step is not None:
        facts.append([Segment("step " if detail else "", label), Segment(step_text(run), palette.strong)])
    if progress.fraction is not None and detail > 1:
        done = [Segment(done_text(run), palette.plain)]
        if detail > 2:
            bar = meter(progress.fraction, 6 * detail - 6, palette.of_state(progress.state), palette)
            done = [*bar, Segment(" ", palette.plain), *done]
        facts.append(done)
    if progress.seconds_per_step and detail > 1:
        facts.append(
            [Segment(number(progress.seconds_per_step, 2), palette.plain), Segment(" s/step", label)]
        )
    if progress.eta_seconds is not None and detail:
        facts.append([Segment("ETA ", label), Segment(duration(progress.eta_seconds), palette.plain)])
    return facts


def _outcome(run: Run, detail: int, palette: Palette) -> list[Line]:
    state = run.progress.state
    text = outcome_text(run) if detail or not run.ending else f"{state.value}: {run.ending.summary}"
    return [[span(f"{STATE[state]} {text}", palette.ink(palette.of_state(state), bold=True))]]


def ending_line(ending: Ending, hint: str, palette: Palette, width: int) -> Line:
    """The decisive line and its place. The line is cut first."""
    is_fault = ending.cause is not Cause.CANCELLED
    mark = Segment(" ‼ " if is_fault else " • ", palette.ink(palette.critical if is_fault else palette.muted))
    text = f"{ending.evidence}, at {ending.frame}" if ending.frame else ending.evidence
    right = [span(f" ({place_text(ending)})", palette.quiet)] if ending.source else []
    if hint and width >= 80:
        right.append(Segment(f"  {hint} ", palette.ink(palette.accent)))
    left = [mark, span(text, palette.plain)]
    return (
        [*left, *right] if width_of([*left, *right]) <= width else spread(left, right, width, palette.plain)
    )


def _alarms(run: Run, palette: Palette) -> Segment:
    alarms = run.health.alarms
    if not alarms:
        return Segment("? not assessed" if badge(run, palette).text else "", palette.quiet)
    worst = alarms[0].severity
    critical = sum(alarm.severity is Severity.CRITICAL for alarm in alarms)
    words = [f"{critical} critical"] if critical else []
    if critical < len(alarms):
        words.append(count(len(alarms) - critical, "warning"))
    return Segment(
        f"{SEVERITY[worst]} {', '.join(words)}", palette.ink(palette.of_severity(worst), bold=True)
    )
