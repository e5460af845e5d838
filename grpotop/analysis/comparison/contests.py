"""Ranks groups of seeds. Groups whose values are comparable are ranked together, in one contest."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from statistics import fmean, mode

from msgspec import Struct

from grpotop.analysis.comparison.comparability import comparability_key
from grpotop.analysis.comparison.groups import SeedGroup
from grpotop.analysis.comparison.measures import (
    EVALUATION,
    REWARD,
    is_cost,
    is_score,
    metric_behind,
    reward_functions,
    series_of,
)
from grpotop.analysis.comparison.seeds import seed_groups
from grpotop.analysis.comparison.settings import differing_settings, is_seed
from grpotop.analysis.comparison.shared_steps import SharedSteps, shared_steps
from grpotop.analysis.comparison.verdicts import with_verdicts
from grpotop.analysis.validation import headline_sets
from grpotop.formatting import count
from grpotop.model.run import Run
from grpotop.model.series import Series

# This many names fill a few lines. It is our own choice.
_MOST_NAMED_RUNS = 8

_Seeds = list[Run]


class Contest(Struct, frozen=True):
    """Groups whose values are comparable, such as rewards from the same functions, the best first."""

    groups: tuple[SeedGroup, ...]
    steps: SharedSteps
    measure: str
    first_is_better: bool
    """False for a measure that is neither a score nor a cost, such as entropy."""

    @property
    def source_text(self) -> str:
        """Name the validation sets or the metric that the values come from, going by the best group."""
        best = self.groups[0]
        if self.measure == EVALUATION:
            return ", ".join(headline_sets(list(best.values)))
        run = best.runs[0]
        metric = metric_behind(self.measure, run)
        text = metric
        if metric in run.roles.guessed:
            text += ", guessed from its name"
        functions = reward_functions(run)
        if self.measure == REWARD and functions:
            text += f", from {', '.join(sorted(functions))}"
        return text


class Comparison(Struct, frozen=True):
    contests: tuple[Contest, ...]
    """The contest with the most runs comes first."""
    settings: tuple[str, ...]
    """The settings that differ between groups."""

    @property
    def groups(self) -> list[SeedGroup]:
        return list(chain.from_iterable(contest.groups for contest in self.contests))

    @property
    def needs_names(self) -> bool:
        """Tell whether a table must name the groups, because their settings fail to tell them apart."""
        if not self.settings or len(self.contests) > 1:
            return True
        distinct_values = {tuple(map(group.settings.get, self.settings)) for group in self.groups}
        return len(distinct_values) < len(self.groups)


def compare(runs: Sequence[Run], measure: str = REWARD) -> Comparison:
    """Group runs by their configuration, and rank the groups by a measure."""
    contests = tuple(_contest(groups, measure) for groups in _comparable_groups(runs, measure))
    settings = tuple(name for name in differing_settings(runs) if not is_seed(name))
    return Comparison(contests, settings)


def _comparable_groups(runs: Sequence[Run], measure: str) -> list[list[_Seeds]]:
    """Sort the groups of seeds into lists that can be ranked together, the list with most runs first.

    Groups that are comparable with any other join the first list.
    """
    shared_sets = headline_sets(runs)
    groups_by_key: dict[Hashable, list[_Seeds]] = defaultdict(list)
    for seeds in seed_groups(runs):
        run_with_most_metrics = max(seeds, key=lambda run: len(run.metrics))
        groups_by_key[comparability_key(measure, run_with_most_metrics, shared_sets, runs)].append(seeds)

    comparable_with_any = groups_by_key.pop(None, [])
    comparable = sorted(groups_by_key.values(), key=lambda groups: sum(map(len, groups)), reverse=True)
    if comparable:
        comparable[0] += comparable_with_any
    elif comparable_with_any:
        comparable.append(comparable_with_any)
    return comparable


def _contest(groups_of_seeds: Sequence[_Seeds], measure: str) -> Contest:
    """Measure comparable groups over the steps that they share, and rank and judge them."""
    runs = list(chain.from_iterable(groups_of_seeds))
    sets = _sets_to_compare(runs)
    series_by_run = {run: series_of(run, measure, sets) for run in runs}
    steps = shared_steps({run: series.last_step for run, series in series_by_run.items() if len(series)})

    groups = []
    for seeds in groups_of_seeds:
        values = _means(seeds, series_by_run, steps)
        evaluation = _mean_evaluation(list(values), sets, steps.last)
        groups.append(SeedGroup(tuple(seeds), values, evaluation))

    lowest_first = is_cost(measure, runs)
    groups.sort(key=lambda group: _ranking_key(group, lowest_first=lowest_first))
    first_is_better = lowest_first or is_score(measure)
    judged = with_verdicts(groups, first_is_better=first_is_better)
    return Contest(tuple(judged), steps, measure, first_is_better)


def _sets_to_compare(runs: Sequence[Run]) -> tuple[str, ...]:
    """Choose the validation sets that all the runs share, or else the commonest choice among the runs."""
    shared_sets = headline_sets(runs)
    if shared_sets:
        return shared_sets
    own_sets = [headline_sets([run]) for run in runs if run.roles.validation]
    if not own_sets:
        return ()
    return mode(own_sets)


def _means(seeds: _Seeds, series_by_run: Mapping[Run, Series], steps: SharedSteps) -> dict[Run, float]:
    """Average each seed's series over the shared steps, and leave out the seeds that have no value there."""
    means = {}
    for run in seeds:
        mean = steps.mean_of(series_by_run[run])
        if mean is not None:
            means[run] = mean
    return means


def _mean_evaluation(runs: Sequence[Run], sets: tuple[str, ...], last_step: int) -> float | None:
    """Average the latest validation score that each run had by a step."""
    latest_scores = []
    for run in runs:
        scores = series_of(run, EVALUATION, sets).finite().between(0, last_step)
        if len(scores):
            latest_scores.append(float(scores.values[-1]))
    return fmean(latest_scores) if latest_scores else None


def _ranking_key(group: SeedGroup, *, lowest_first: bool) -> float:
    """Return a key that sorts groups by their means, with those that have none last."""
    mean = group.mean
    if mean is None:
        return math.inf
    return mean if lowest_first else -mean


def left_out_text(groups: Sequence[SeedGroup], contest: Contest) -> str:
    """Name the seeds of some groups that have no value in a contest, and say why. Return "" if all have."""
    left_out = [run for group in groups for run in group.left_out]
    if not left_out:
        return ""
    listed = ", ".join(f"{run.name} ({_why_left_out(run, contest)})" for run in left_out[:_MOST_NAMED_RUNS])
    if len(left_out) > _MOST_NAMED_RUNS:
        listed += " and more"
    return f"{count(len(left_out), 'run')} with no value {contest.steps.text}: {listed}."


def _why_left_out(run: Run, contest: Contest) -> str:
    """Say why a run has no value in a contest, as in "logs no reward" or "died at step 40"."""
    series = series_of(run, contest.measure)
    if not len(series):
        return f"no {contest.measure} was recognised"
    if contest.steps.are_reached_by(series):
        return f"its {contest.measure} is not finite there"
    return f"{run.progress.state.value} at step {run.progress.step or 0}"
