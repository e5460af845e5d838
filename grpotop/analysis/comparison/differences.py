"""What differs between two runs, and the words for it that `compare` and the app share."""

import math
from functools import lru_cache

from msgspec import Struct

from grpotop.analysis.comparison.comparability import why_not_comparable
from grpotop.analysis.comparison.divergence import (
    Divergence,
    divergences,
    gap_at_last_shared_step,
    share_enough_rows,
)
from grpotop.analysis.comparison.measures import default_measure, series_of
from grpotop.analysis.comparison.settings import differing_settings, has_settings
from grpotop.analysis.validation import headline_sets
from grpotop.formatting import number, step_range
from grpotop.model.run import Run

_DIGITS = 3


class Differences(Struct, frozen=True):
    settings: tuple[str, ...]
    diverged: tuple[Divergence, ...]
    """The earliest comes first."""
    settings_remark: str
    """Says that no setting differs, or whose are unknown. It is empty if there is nothing to add."""
    diverged_heading: str


def differences(run: Run, other: Run) -> Differences:
    settings = tuple(differing_settings([run, other]))
    diverged = tuple(divergences(run, other))
    return Differences(
        settings, diverged, _settings_remark(run, other, settings), _heading(run, other, diverged)
    )


@lru_cache(maxsize=1)  # The app asks for it with every frame.
def standing_text(run: Run, baseline: Run) -> str:
    """Say how a run stands against the baseline, at the last step that both have reached."""
    measure = default_measure([run, baseline])
    if difference := why_not_comparable(measure, run, baseline):
        return f"{difference}, so the two cannot be compared"
    sets = headline_sets([run, baseline])
    series = series_of(run, measure, sets)
    if not math.isfinite(series.latest or 0):
        return f"its {measure} is not finite at step {series.last_step}"
    result = gap_at_last_shared_step(series, series_of(baseline, measure, sets))
    if result is None:
        return f"no step at which both have a {measure} yet"
    if result.is_beyond_noise is None:
        verdict = "too early to tell"
    elif not result.is_beyond_noise:
        verdict = "too noisy to tell"
    else:
        verdict = "ahead" if result.value > result.other_value else "behind"
    values = f"{number(result.value, _DIGITS)} against {number(result.other_value, _DIGITS)}"
    return f"{verdict}, {measure} {values} at {step_range(result.first_step, result.step)}"


def _settings_remark(run: Run, other: Run, settings: tuple[str, ...]) -> str:
    unknown = [one.name for one in (run, other) if not has_settings(one)]
    if unknown:
        return f"The logs of {' and '.join(unknown)} hold few or no settings, so others may differ."
    return "" if settings else "No recorded setting differs."


def _heading(run: Run, other: Run, diverged: tuple[Divergence, ...]) -> str:
    if not run.metrics or not other.metrics or max(run.extent[0], other.extent[0]) > _last_shared(run, other):
        return "They have no steps in common yet"
    if diverged:
        return f"Metrics that diverge, up to step {_last_shared(run, other)}"
    if not share_enough_rows(run, other):
        return (
            f"Up to step {_last_shared(run, other)}, there are too few rows to tell whether metrics diverge"
        )
    return f"No metric diverges by more than half of its range, up to step {_last_shared(run, other)}"


def _last_shared(run: Run, other: Run) -> int:
    return min(run.extent[1], other.extent[1])
