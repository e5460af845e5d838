"""What differs between two runs, and the words for it that `compare` and the app share."""

from msgspec import Struct

from grpotop.analysis.comparison.measures import REWARD, default_measure, series_of
from grpotop.analysis.comparison.parting import Parting, partings, standing
from grpotop.analysis.comparison.reward_definition import reward_definition
from grpotop.analysis.comparison.settings import differing_settings, has_settings
from grpotop.formatting import number
from grpotop.model.run import Run
from grpotop.model.terms import Role

_DIGITS = 3


class Differences(Struct, frozen=True):
    settings: tuple[str, ...]
    parted: tuple[Parting, ...]
    """The earliest comes first."""
    settings_remark: str
    """Says that no setting differs, or whose are unknown. It is empty if there is nothing to add."""
    parted_heading: str


def differences(run: Run, other: Run) -> Differences:
    settings = tuple(differing_settings([run, other]))
    parted = tuple(partings(run, other))
    return Differences(settings, parted, _settings_remark(run, other, settings), _heading(run, other, parted))


def standing_text(run: Run, baseline: Run) -> str:
    """Say how a run stands against the baseline, at the last step that both have reached."""
    measure = default_measure([run, baseline])
    if measure == REWARD and (difference := _difference_of_rewards(run, baseline)):
        return f"{difference}, so their rewards cannot be compared"
    result = standing(series_of(run, measure), series_of(baseline, measure))
    if result is None:
        return f"no step at which both have a {measure} yet"
    if result.is_beyond_noise is None:
        verdict = "too early to tell"
    elif not result.is_beyond_noise:
        verdict = "too noisy to tell"
    else:
        verdict = "ahead" if result.value > result.other_value else "behind"
    values = f"{number(result.value, _DIGITS)} against {number(result.other_value, _DIGITS)}"
    return f"{verdict} at step {result.step}, {measure} {values}"


def _difference_of_rewards(run: Run, baseline: Run) -> str | None:
    """Say how a run's reward is defined differently from the baseline's, if the logs show that."""
    both = (run, baseline)
    if not all(Role.REWARD in one.roles.names for one in both):
        return None
    own, other = (reward_definition(one, both) for one in both)
    if own.functions and other.functions and own.functions != other.functions:
        return "it has other reward functions"
    if own.weights == other.weights:
        return None
    if all(map(has_settings, both)):
        return "it has other reward weights"
    return "its reward weights may differ"


def _settings_remark(run: Run, other: Run, settings: tuple[str, ...]) -> str:
    unknown = [one.name for one in (run, other) if not has_settings(one)]
    if unknown:
        return f"The logs of {' and '.join(unknown)} hold few or no settings, so others may differ."
    return "" if settings else "No recorded setting differs."


def _heading(run: Run, other: Run, parted: tuple[Parting, ...]) -> str:
    if not run.metrics or not other.metrics or max(run.extent[0], other.extent[0]) > _last_shared(run, other):
        return "They have no steps in common yet"
    if parted:
        return f"Metrics that part, up to step {_last_shared(run, other)}"
    return f"No metric parts beyond its noise, up to step {_last_shared(run, other)}"


def _last_shared(run: Run, other: Run) -> int:
    return min(run.extent[1], other.extent[1])
