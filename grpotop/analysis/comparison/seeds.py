"""Sorts runs into groups that are seeds of one configuration."""

from collections.abc import Callable, Hashable, Iterable, Set
from string import digits

from grpotop.analysis.comparison.measures import reward_functions
from grpotop.analysis.comparison.run_names import can_be_seeds, name_without_seed, split_by_name
from grpotop.analysis.comparison.settings import has_settings, main_settings, seed_settings, settings_conflict
from grpotop.collecting import grouped_by
from grpotop.interpret.vocabulary import EPOCH
from grpotop.model.run import Run

# Some logs round the epoch to two decimals, which moves it by up to 0.005.
_ROUNDED_EPOCH_DECIMALS = 2
_ROUNDED_EPOCH_SLACK = 0.0051
# Epochs that differ by a smaller share are taken to be the same. It is our own choice.
_EPOCH_TOLERANCE = 0.002


def seed_groups(runs: Iterable[Run]) -> list[list[Run]]:
    """Group the runs that differ only in their seed.

    Runs are first grouped by their main settings. Three further tests then split those groups in turn.
    """
    groups = grouped_by(_configuration, runs)
    for split in (_split_by_conflicts, _split_by_seeds, split_by_name):
        smaller_groups = []
        for group in groups:
            smaller_groups += split(group)
        groups = smaller_groups
    return [sorted(group, key=lambda run: run.name) for group in groups]


def _configuration(run: Run) -> Hashable:
    """Identify a run's configuration by its main settings, or by its name where they are unknown."""
    if has_settings(run):
        return main_settings(run)
    return name_without_seed(run)


def _split_by_conflicts(runs: list[Run]) -> list[list[Run]]:
    """Split runs into groups with no known difference in settings, rewards or data.

    Each run joins the first group whose first run it does not conflict with. The runs about which most is
    known are placed first, since they can reveal the most conflicts.
    """
    groups: list[list[Run]] = []
    for run in sorted(runs, key=_amount_known, reverse=True):
        for group in groups:
            if not _runs_conflict(run, group[0]):
                group.append(run)
                break
        else:
            groups.append([run])
    return groups


def _amount_known(run: Run) -> tuple[bool, int, int]:
    return bool(run.metrics), len(run.settings), len(run.metrics)


def _runs_conflict(run: Run, other_run: Run) -> bool:
    """Tell whether two runs are known to differ in their settings, reward functions or data."""
    return (
        settings_conflict(run, other_run)
        or _are_known_to_differ(reward_functions(run), reward_functions(other_run))
        or _are_known_to_differ(run.roles.validation.keys(), other_run.roles.validation.keys())
        or _epochs_differ(run, other_run)
    )


def _are_known_to_differ(names: Set[str], other_names: Set[str]) -> bool:
    """Tell whether two sets of names differ. An empty set may not be logged yet, so it never differs."""
    if not names or not other_names:
        return False
    return names != other_names


def _epochs_differ(run: Run, other_run: Run) -> bool:
    """Tell whether two runs are at different epochs at the same step, as with datasets of different size."""
    series = run.metrics.get(EPOCH)
    other_series = other_run.metrics.get(EPOCH)
    if not series or not other_series:
        return False
    step = min(series.last_step, other_series.last_step)
    epoch = series.at(step)
    other_epoch = other_series.at(step)
    if epoch is None or other_epoch is None:
        return False
    slack = _EPOCH_TOLERANCE * max(epoch, other_epoch)
    if _may_be_rounded(epoch) or _may_be_rounded(other_epoch):
        slack += _ROUNDED_EPOCH_SLACK
    return abs(epoch - other_epoch) > slack


def _may_be_rounded(epoch: float) -> bool:
    return epoch == round(epoch, _ROUNDED_EPOCH_DECIMALS)


def _split_by_seeds(runs: list[Run]) -> list[list[Run]]:
    """Keep runs together if their settings all give different seeds. Otherwise split them by name."""
    seeds = [seed_settings(run) for run in runs]
    if not any(seeds):
        # No run records a seed, so only names such as `run1` and `run2` can show that runs are repeats.
        return _group_by_name(runs, lambda run: name_without_seed(run).rstrip(digits))
    if len(set(seeds)) == len(runs):
        return [runs]
    return _split_repeated_seeds(runs)


def _split_repeated_seeds(runs: list[Run]) -> list[list[Run]]:
    """Split runs of which some have the same seed, and so must differ in something else, such as code.

    Runs whose names match apart from the seed form a group. Of the remaining runs, those with a unique seed
    form one more group, and each of the others is a group by itself.
    """
    named_groups = []
    other_runs = []
    for group in _group_by_name(runs, name_without_seed):
        if len(group) > 1:
            named_groups.append(group)
        else:
            other_runs += group

    with_own_seed = []
    standing_alone = []
    for same_seed in grouped_by(seed_settings, other_runs):
        if len(same_seed) == 1:
            with_own_seed += same_seed
        else:
            standing_alone += [[run] for run in same_seed]
    return [group for group in (*named_groups, with_own_seed, *standing_alone) if group]


def _group_by_name(runs: list[Run], shared_name: Callable[[Run], str]) -> list[list[Run]]:
    """Group the runs that have the same `shared_name`, provided that they can be different seeds."""
    groups = []
    for named_alike in grouped_by(shared_name, runs):
        if can_be_seeds(named_alike):
            groups.append(named_alike)
        else:
            groups += [[run] for run in named_alike]
    return groups
