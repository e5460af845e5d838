"""The text under the table of runs: the settings that differ, and the selected run's sources."""

from collections.abc import Sequence
from functools import lru_cache

from rich.segment import Segment

from grpotop.analysis.comparison.differences import differences
from grpotop.analysis.comparison.settings import differing_settings, setting_text
from grpotop.analysis.summary import worst_trouble_text
from grpotop.collecting import grouped_by
from grpotop.formatting import number, step_range
from grpotop.memo import remembered
from grpotop.model.run import Origin, Run
from grpotop.model.snapshot import Snapshot
from grpotop.trainers.settings import is_listed
from grpotop.tui.view_data import ViewData
from grpotop.widgets.cells import Line, padded, paragraph, shortened, span
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.theme.palette import Palette

# The minimum and the maximum width of one run's column in the table of settings.
_NARROWEST_RUN_COLUMN = 18
_WIDEST_RUN_COLUMN = 28
# A setting's name has two spaces before it, and one after.
_LABEL_MARGINS = 3
# A big tree can have thousands of unreadable files, and wrapping them all would slow every frame.
_MAX_PROBLEMS = 50
_MAX_UNREAD_FILES = 200

_differences = lru_cache(maxsize=1)(differences)


def run_details(data: ViewData, width: int) -> list[Line]:
    """Draw the settings of the compared runs, the selected run's source files, and any read problems."""
    compared_runs = _runs_to_compare(data)
    lines = []
    if trouble := worst_trouble_text([data.run]):
        lines += [*paragraph(f"{trouble}. Press 7 for the details.", width, data.palette.plain), []]
    if data.run.note:
        lines += [*paragraph(f"Note: {data.run.note}", width, data.palette.plain), []]
    if len(compared_runs) == 2:
        lines += _difference_lines(data, compared_runs, width)
    else:
        lines += _settings_lines(data, compared_runs, width)
    lines += _source_lines(data.run, width, data.palette)
    lines += _problem_lines([*data.run.problems, *data.snapshot.notices], width, data.palette)
    lines += _unread_lines(data.snapshot, width, data.palette)
    # A run can have hundreds of other settings, so they come last.
    if len(compared_runs) == 1:
        lines += _other_settings_lines(data.run, width, data.palette)
    return lines


def _runs_to_compare(data: ViewData) -> tuple[Run, ...]:
    """Choose the runs whose settings are compared.

    These are the marked runs if there are several, or the selected run and either one marked run or the
    baseline, or else all the runs that pass the filter.
    """
    marked = tuple(run for run in data.snapshot.runs if run.key in data.choices.marked)
    if len(marked) > 1:
        return marked
    if data.compared:
        return tuple(data.compared)
    if data.baseline:
        return data.baseline, data.run
    return data.listed_runs


def _difference_lines(data: ViewData, runs: tuple[Run, ...], width: int) -> list[Line]:
    """Tabulate the settings on which two runs differ, and the steps at which their metrics diverge."""
    palette = data.palette
    found = _differences(*runs)
    diverged = {f"{one.metric}, from step {one.step}": one for one in found.diverged}
    label_width = min(max(map(len, [*found.settings, *diverged]), default=0) + _LABEL_MARGINS, width // 2)
    steps_texts = {one: f"at {step_range(*one.measured_steps)}" for one in found.diverged}
    steps_width = max(map(len, steps_texts.values()), default=0)
    table = _SettingsTable(data, runs, label_width, width - steps_width)

    lines = [[Segment("Settings that differ between 2 runs", palette.heading)]]
    if found.settings:
        lines += [table.names_line(), *map(table.setting_line, found.settings)]
    if found.settings_remark:
        lines += paragraph(found.settings_remark, width, palette.quiet, indent=2)
    lines += [[], [Segment(found.diverged_heading, palette.heading)]]
    if diverged:
        lines.append(table.names_line())
    for label, divergence in diverged.items():
        values = [number(value) for value in divergence.values]
        lines.append([*table.line(label, values), span(steps_texts[divergence], palette.quiet)])
    return lines


def _settings_lines(data: ViewData, runs: tuple[Run, ...], width: int) -> list[Line]:
    """Tabulate the settings on which `runs` differ, or the main settings of a single run."""
    palette = data.palette
    if len(runs) > 1:
        title = [Segment(f"Settings that differ among {len(runs)} runs", palette.heading)]
        settings = _differing_settings(data.snapshot, runs)
    else:
        title = [Segment("Settings", palette.heading)]
        settings = _main_settings(runs[0]) if runs else []
    if not settings:
        return [title, [Segment("  None of those that the logs record.", palette.quiet)]]

    label_width = min(max(map(len, settings)) + _LABEL_MARGINS, width // 2)
    shown = _visible_runs(runs, data.run, max_runs=max(1, (width - label_width) // _NARROWEST_RUN_COLUMN))
    if len(shown) < len(runs):
        if shown[0] is runs[0]:
            title.append(Segment(f"  the first {len(shown)} shown", palette.quiet))
        else:
            title.append(Segment(f"  {len(shown)} shown, up to the highlighted one", palette.quiet))
        # A setting that differs only among the hidden runs would look like a mistake.
        settings = _differing_settings(data.snapshot, shown) or settings

    table = _SettingsTable(data, shown, label_width, width)
    lines = [title]
    if len(runs) > 1:
        lines.append(table.names_line())
    return lines + [table.setting_line(setting) for setting in settings]


@remembered
def _differing_settings(snapshot: Snapshot, runs: tuple[Run, ...]) -> list[str]:
    """List the settings on which `runs` differ. `snapshot` is passed only to set the cache's lifetime."""
    return differing_settings(runs)


def _visible_runs(runs: tuple[Run, ...], selected: Run, max_runs: int) -> tuple[Run, ...]:
    """Return the first `max_runs` runs, shifting that window just far enough to include `selected`."""
    start = 0
    if selected in runs:
        start = max(0, runs.index(selected) + 1 - max_runs)
    return runs[start : start + max_runs]


class _SettingsTable:
    """A table with a line for each setting and a column for each run, the selected run's in bold."""

    def __init__(self, data: ViewData, runs: Sequence[Run], label_width: int, width: int) -> None:
        self._data = data
        self._runs = runs
        self._label_width = label_width - _LABEL_MARGINS
        self._text_width = min(_WIDEST_RUN_COLUMN, (width - label_width) // len(runs)) - 1

    def names_line(self) -> Line:
        short_names = shortened_apart(tuple(run.name for run in self._runs), self._text_width)
        return self.line("", [short_names[run.name] for run in self._runs])

    def setting_line(self, setting: str) -> Line:
        return self.line(setting, [setting_text(run.settings.get(setting)) for run in self._runs])

    def line(self, label: str, texts: Sequence[str]) -> Line:
        palette = self._data.palette
        line = [span(f"  {padded(label, self._label_width)} ", palette.quiet)]
        for run, text in zip(self._runs, texts, strict=True):
            style = palette.strong if run is self._data.run else palette.plain
            line.append(span(padded(text, self._text_width) + " ", style))
        return line


def _source_lines(run: Run, width: int, palette: Palette) -> list[Line]:
    title = "Sources"
    folder = shortened(str(run.path), width - len(title) - 2)
    lines = [[], [Segment(title, palette.heading), span(f"  {folder}", palette.quiet)]]
    return lines + [_source_line(source, run, width, palette) for source in run.sources]


def _source_line(source: Origin, run: Run, width: int, palette: Palette) -> Line:
    path = source.path
    if path != run.path and path.is_relative_to(run.path):
        path = path.relative_to(run.path)
    last_step_text = "no rows" if source.last_step is None else f"to step {source.last_step}"
    facts = f"  {source.format:14}{last_step_text:16}"
    return [span(facts, palette.plain), span(shortened(str(path), width - len(facts)), palette.quiet)]


def _problem_lines(problems: Sequence[str], width: int, palette: Palette) -> list[Line]:
    if not problems:
        return []
    lines = [[], [Segment("Read problems", palette.ink(palette.warning, bold=True))]]
    for problem in problems[:_MAX_PROBLEMS]:
        lines += paragraph(problem, width, palette.plain, indent=2)
    return lines


def _unread_lines(snapshot: Snapshot, width: int, palette: Palette) -> list[Line]:
    """List the files that were not read, with those that have the same reason together under it."""
    if not snapshot.unread:
        return []
    lines = [[], [Segment(snapshot.unread_text, palette.ink(palette.warning, bold=True))]]
    for files in grouped_by(lambda file: file.reason, snapshot.unread[:_MAX_UNREAD_FILES]):
        lines += [[span(f"  {shortened(str(file.path), width - 2)}", palette.plain)] for file in files]
        lines += paragraph(files[0].reason, width, palette.quiet, indent=4)
    return lines


def _main_settings(run: Run) -> list[str]:
    """List the settings of a run that matter: those in the trainers' records, and those the user added."""
    return sorted(setting for setting in run.settings if is_listed(setting, run.extra_settings))


def _other_settings_lines(run: Run, width: int, palette: Palette) -> list[Line]:
    """List the settings of a run that are not among the main ones."""
    settings = sorted(run.settings.keys() - _main_settings(run))
    if not settings:
        return []
    label_width = min(max(map(len, settings)), width * 2 // 3)
    lines = [[], [Segment("Other settings", palette.heading)]]
    for setting in settings:
        label = span(f"  {padded(setting, label_width)} ", palette.quiet)
        lines.append([label, span(setting_text(run.settings[setting]), palette.plain)])
    return lines
