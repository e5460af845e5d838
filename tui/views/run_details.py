"""What view 8 says under its table: the settings that differ, and a run's sources."""

from functools import lru_cache

from rich.segment import Segment

from grpotop.analysis.seeds import differing_settings, setting_text
from grpotop.model.run import Run
from grpotop.trainers.settings import is_listed
from grpotop.tui.view_data import ViewData
from grpotop.widgets.cells import Line, padded, paragraph, shortened, span
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.theme.palette import Palette

_differing = lru_cache(maxsize=4)(differing_settings)


def settings_lines(runs: tuple[Run, ...], selected: Run, width: int, palette: Palette) -> list[Line]:
    """The settings on which `runs` differ, or the main ones of a single run."""
    if len(runs) > 1:
        names = _differing(runs)
    else:
        names = sorted({name for run in runs for name in run.settings if is_listed(name)})
    title = f"Settings that differ among {len(runs)} runs" if len(runs) > 1 else "Settings"
    lines = [[Segment(title, palette.heading)]]
    if not names:
        return [*lines, [Segment("  None of those that the logs record.", palette.quiet)]]
    label_cells = min(max(map(len, names)) + 3, width // 2)
    fitting = max(1, (width - label_cells) // 18)
    start = max(0, runs.index(selected) + 1 - fitting) if selected in runs else 0
    shown = runs[start : start + fitting]
    if len(shown) < len(runs):
        lines[0].append(
            Segment(
                f"  {len(shown)} shown, up to the highlighted one"
                if start
                else f"  the first {len(shown)} shown",
                palette.quiet,
            )
        )
        # What differs only among hidden runs would look like a mistake.
        names = _differing(shown) or names
    cells = min(28, (width - label_cells) // len(shown))

    def row(label: str, texts: list[str]) -> Line:
        styles = [palette.strong if run is selected else palette.plain for run in shown]
        values = (
            span(padded(text, cells - 1) + " ", style) for text, style in zip(texts, styles, strict=True)
        )
        return [span("  " + padded(label, label_cells - 3) + " ", palette.quiet), *values]

    if len(runs) > 1:
        labels = shortened_apart(tuple(run.name for run in shown), cells - 1)
        lines.append(row("", [labels[run.name] for run in shown]))
    return lines + [row(name, [setting_text(run.settings.get(name)) for run in shown]) for name in names]


def other_settings_lines(run: Run, width: int, palette: Palette) -> list[Line]:
    """List the rest of a run's settings. There can be hundreds, so they belong below its sources."""
    names = sorted(name for name in run.settings if not is_listed(name))
    if not names:
        return []
    label_cells = min(max(map(len, names)), width * 2 // 3)
    lines: list[Line] = [[], [Segment("Other settings", palette.heading)]]
    for name in names:
        label = span(f"  {padded(name, label_cells)} ", palette.quiet)
        lines.append([label, span(setting_text(run.settings[name]), palette.plain)])
    return lines


def source_lines(data: ViewData, width: int) -> list[Line]:
    run, palette = data.run, data.palette
    lines = [
        [
            Segment("Sources", palette.heading),
            span(f"  {shortened(str(run.path), width - 9)}", palette.quiet),
        ]
    ]
    for source in run.sources:
        inside = source.path != run.path and source.path.is_relative_to(run.path)
        path = source.path.relative_to(run.path) if inside else source.path
        reach = "no rows" if source.last_step is None else f"to step {source.last_step}"
        lines.append(
            [
                span(f"  {source.format:14}{reach:16}", palette.plain),
                span(shortened(str(path), width - 32), palette.quiet),
            ]
        )
    if problems := (*run.problems, *data.snapshot.notices):
        lines += [[], [Segment("Read problems", palette.ink(palette.warning, bold=True))]]
        lines += [
            line for problem in problems[:50] for line in paragraph(problem, width, palette.plain, indent=2)
        ]
    return lines
