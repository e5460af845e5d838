"""The lines under the charts: the top finding, and what limits the data."""

from grpotop.formatting import count, duration
from grpotop.model import Run, State
from grpotop.settings import positive_number
from grpotop.tui.scene import Scene
from grpotop.tui.state import View
from grpotop.tui.views.empty import CALLBACK_FIX
from grpotop.widgets.cells import Line, span
from grpotop.widgets.glyphs import SEVERITY


def footnotes(scene: Scene) -> tuple[Line, ...]:
    run, view, palette = scene.run, scene.state.view, scene.palette
    findings = [
        one
        for one in run.health.findings
        if view is View.OVERVIEW or (view is View.METRIC and one.metric == scene.metric)
    ]
    lines = [
        [
            span(f" {SEVERITY[top.severity]} ", palette.ink(palette.of_severity(top.severity))),
            span(f"{run.name}: " * bool(scene.compared) + top.message, palette.plain),
        ]
        for top in findings[:1]
    ]
    if problems := run.read_problems or scene.snapshot.notices[:1] * (view is View.OVERVIEW):
        lines.append([span(f" ! {'; '.join(problems)}", palette.ink(palette.warning))])
    if run.restarts and view is View.OVERVIEW:
        replaced = f", replacing {count(run.replaced_rows, 'row')}" * bool(run.replaced_rows)
        lines.append([span(f" ↻ Restarted at step {run.restarts[-1]}{replaced}", palette.quiet)])
    if run.steps_inferred:
        lines.append(
            [span(" Steps are inferred: this log names none, so its rows are counted", palette.quiet)]
        )
    if view is View.OVERVIEW and run.checkpoints_only and run.progress.state is not State.FINISHED:
        lines.append(
            [span(f" Checkpoints only{_next_checkpoint(run, scene.now)}. Fix: {CALLBACK_FIX}", palette.quiet)]
        )
    return tuple(lines)


def _next_checkpoint(run: Run, now: float) -> str:
    progress, interval = run.progress, positive_number(run.settings, "save_steps")
    if not interval or progress.step is None or run.settings.get("save_strategy", "steps") != "steps":
        return ""
    every = max(1, round(interval * (progress.max_steps or 0) if interval < 1 else interval))
    step = min((progress.step // every + 1) * every, progress.max_steps or 2**62)
    if progress.state is State.LIVE and progress.seconds_per_step and progress.updated_at:
        wait = progress.updated_at + (step - progress.step) * progress.seconds_per_step - now
        return f", next at step {step}" + (f" in {duration(wait)}" if wait > 0 else "")
    return f", next at step {step}"
