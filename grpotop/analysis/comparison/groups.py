"""The seeds of one configuration, with their values and their verdict."""

import math
from collections.abc import Mapping
from enum import Enum
from statistics import fmean, stdev

from msgspec import Struct

from grpotop.analysis.comparison.run_names import name_without_seed
from grpotop.formatting import number
from grpotop.model.health import Concern
from grpotop.model.run import Run
from grpotop.model.terms import Setting, Settings

# How figures are rounded is our own choice.
_MEAN_DIGITS = 3
_SPREAD_DIGITS = 2
# A spread outside this range would need too many digits without an exponent.
_SMALLEST_PLAIN_SPREAD = 1e-4
_LARGEST_PLAIN_SPREAD = 1e4
# However large the spread is, enough decimals are shown to resolve the larger figure to one part in this.
_PARTS_SHOWN = 30


class GroupVerdict(Enum):
    """How a group stands against the first one. The values are what the user reads."""

    # These are for the first group.
    BEST = "best"
    HIGHEST = "highest"
    LEADS_WITH_ONE_SEED = "one seed: leads"
    ALONE = "alone"
    # This is for the first group and all that have the same mean.
    TIED = "tied"
    # These are for the other groups.
    WORSE = "worse"
    LOWER = "lower"
    BEHIND_WITHIN_NOISE = "behind, but unproven"
    LOWER_WITHIN_NOISE = "lower, but unproven"
    WITHIN_NOISE = "within seed noise"
    ONE_SEED = "one seed: cannot be told"
    FIRST_HAS_ONE_SEED = "cannot be told"
    TIED_SEEDS = "tied seeds: cannot be told"
    NO_VALUE = "no value at these steps"


class SeedGroup(Struct, frozen=True, eq=False):
    runs: tuple[Run, ...]
    values: Mapping[Run, float]
    """The mean over the compared steps of each run that has one."""
    evaluation: float | None
    """The mean of those runs' latest validation scores by the end of those steps."""
    is_first: bool = False
    """Whether it is ranked first. It may still have one seed, be tied, or merely be the highest."""
    is_within_noise: bool | None = None
    """Whether its gap to the best group may be seed noise. It is None if that cannot be determined."""
    verdict: GroupVerdict = GroupVerdict.NO_VALUE

    @property
    def name(self) -> str:
        """Return the name that the seeds share, or else the first one's with a count of the others."""
        first, *others = self.runs
        if not others:
            return first.name
        shared_name = name_without_seed(first)
        if all(name_without_seed(run) == shared_name for run in others):
            return shared_name
        return f"{first.name} +{len(others)}"

    @property
    def left_out(self) -> list[Run]:
        """List the seeds that have no value over the compared steps."""
        return [run for run in self.runs if run not in self.values]

    @property
    def settings(self) -> Settings:
        """Return the settings that any of the seeds records."""
        settings: dict[str, Setting] = {}
        for run in self.runs:
            settings.update(run.settings)
        return settings

    @property
    def mean(self) -> float | None:
        return fmean(self.values.values()) if self.values else None

    @property
    def spread(self) -> float | None:
        """Return the standard deviation over the seeds, if there are several."""
        return stdev(self.values.values()) if len(self.values) > 1 else None

    @property
    def seeds_text(self) -> str:
        """Count the seeds, as `2 of 3` if some have no value."""
        if len(self.values) == len(self.runs):
            return str(len(self.runs))
        return f"{len(self.values)} of {len(self.runs)}"

    @property
    def mean_text(self) -> str:
        """Write the mean and its spread, as in `1.22 ± 0.10`."""
        mean = self.mean
        spread = self.spread
        if mean is None:
            return ""
        if spread is None:
            return number(mean, _MEAN_DIGITS)
        if not _SMALLEST_PLAIN_SPREAD < spread < _LARGEST_PLAIN_SPREAD:
            return f"{number(mean, _MEAN_DIGITS)} ± {number(spread, _SPREAD_DIGITS)}"
        decimals = _decimals_to_show(mean, spread)
        return f"{mean:.{decimals}f} ± {spread:.{decimals}f}"

    @property
    def evaluation_text(self) -> str:
        return "" if self.evaluation is None else number(self.evaluation, _MEAN_DIGITS)

    @property
    def is_assessed(self) -> bool:
        return not any(run.health.unassessed for run in self.runs)

    @property
    def worst_alarm(self) -> Concern | None:
        alarms: list[Concern] = []
        for run in self.runs:
            alarms += run.health.alarms
        return max(alarms, key=lambda alarm: alarm.severity, default=None)


def _decimals_to_show(mean: float, spread: float) -> int:
    """Choose how many decimals to give a mean and its spread, such as 2 for `1.22 ± 0.10`.

    There must be enough to show the spread's first significant digit, and to resolve the larger of the two
    figures to one part in `_PARTS_SHOWN`.
    """
    larger = max(spread, abs(mean))
    smallest_to_show = min(spread, larger / _PARTS_SHOWN)
    return max(0, -math.floor(math.log10(smallest_to_show)))
