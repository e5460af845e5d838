"""Labels the lines of a chart that compares runs, or groups of seeds."""

from collections.abc import Sequence

from msgspec import Struct

from grpotop.analysis.comparison.run_names import name_without_seed
from grpotop.analysis.comparison.settings import differing_settings, has_settings, is_seed, setting_text
from grpotop.model.run import Run
from grpotop.trainers.settings import short_name

# A label with more values than this is harder to read than the run's name. It is our own choice.
_MOST_SETTINGS = 3


class LineLabels(Struct, frozen=True):
    heading: str
    """The names of the settings whose values the labels give. It is empty where they give runs' names."""
    labels: tuple[str, ...]


def labels_of(lines: Sequence[Sequence[Run]], *, by_name: bool = False) -> LineLabels:
    """Label each line by a few settings that tell it from the others, or else by its name.

    A line is one run, or the seeds of one configuration.
    """
    settings = [] if by_name else _distinguishing_settings(lines)
    labels = tuple(_label(runs, settings) for runs in lines)
    return LineLabels(", ".join(map(short_name, settings)), labels)


def _distinguishing_settings(lines: Sequence[Sequence[Run]]) -> list[str]:
    """List the settings that differ between the lines, for use as labels.

    Return an empty list if a line's settings are unknown, if too many differ, or if two lines would still get
    the same label.
    """
    first_runs = [runs[0] for runs in lines]
    if not all(map(has_settings, first_runs)):
        return []
    settings = differing_settings(first_runs)
    if any(len(runs) > 1 for runs in lines):
        settings = [name for name in settings if not is_seed(name)]
    if len(settings) > _MOST_SETTINGS:
        return []
    distinct_labels = {_values_text(run, settings) for run in first_runs}
    if len(distinct_labels) < len(lines):
        return []
    return settings


def _label(runs: Sequence[Run], settings: Sequence[str]) -> str:
    if settings:
        label = _values_text(runs[0], settings)
    elif len(runs) > 1:
        label = name_without_seed(runs[0])
    else:
        label = runs[0].name
    if len(runs) > 1:
        label += f" ({len(runs)} seeds)"
    return label


def _values_text(run: Run, settings: Sequence[str]) -> str:
    return ", ".join(setting_text(run.settings.get(name)) for name in settings)
