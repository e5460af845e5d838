"""Which configuration won: groups of seeds, measured over the same steps."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median_high, median_low, mode, stdev

import numpy as np

from grpotop.analysis.seeds import (
    differing_settings,
    is_seed,
    name_without_seed,
    reward_functions,
    seed_groups,
)
from grpotop.analysis.significance import all_equal, differ_from_first
from grpotop.analysis.trend import tame
from grpotop.analysis.validation import headline_sets, validation_score
from grpotop.formatting import count, number
from grpotop.interpret.trainer import run_setting
from grpotop.interpret.vocabulary import is_evaluation, names_a_score, words
from grpotop.model.finding import Finding
from grpotop.model.run import Run, State
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Role, Settings
from grpotop.trainers.record import Knob

REWARD, EVALUATION = "reward", "eval"
"""Besides these, a measure may be any role or metric."""
TIED = "tied"

_ROLES = {role.name.lower(): role for role in Role}
_LOWER_IS_BETTER = (Role.LOSS, Role.TRUNCATION, Role.STEP_TIME)
_MOST_NAMED = 8
_WORDS_FOR_SCORES, _WORDS_FOR_OTHERS = ("best", "worse"), ("highest", "lower")


@dataclass(frozen=True, eq=False)
class SeedGroup:
    runs: tuple[Run, ...]
    values: Mapping[Run, float]
    """Of the seeds that have one over the steps that are compared."""
    evaluation: float | None
    is_best: bool = False
    is_within_noise: bool | None = None
    """Of the best. None where that cannot be told."""
    verdict: str = ""

    @property
    def name(self) -> str:
        names = set(map(name_without_seed, self.runs))
        if len(self.runs) == 1:
            return self.runs[0].name
        return names.pop() if len(names) == 1 else f"{self.runs[0].name} +{len(self.runs) - 1}"

    @property
    def settings(self) -> Settings:
        return {name: value for run in self.runs for name, value in run.settings.items()}

    @property
    def mean(self) -> float | None:
        return fmean(self.values.values()) if self.values else None

    @property
    def spread(self) -> float | None:
        return stdev(self.values.values()) if len(self.values) > 1 else None

    @property
    def seeds_text(self) -> str:
        return (
            str(len(self.runs))
            if len(self.values) == len(self.runs)
            else f"{len(self.values)} of {len(self.runs)}"
        )

    @property
    def mean_text(self) -> str:
        """The mean has as many decimals as its spread needs."""
        mean, spread = self.mean, self.spread
        if mean is None or not spread or not 1e-4 < spread < 1e4:
            return (
                ""
                if mean is None
                else number(mean, 3) + ("" if spread is None else f" ± {number(spread, 2)}")
            )
        decimals = max(0, -math.floor(math.log10(min(spread, max(spread, abs(mean)) / 30))))
        return f"{mean:.{decimals}f} ± {spread:.{decimals}f}"

    @property
    def evaluation_text(self) -> str:
        return "" if self.evaluation is None else number(self.evaluation, 3)

    @property
    def is_assessed(self) -> bool:
        return not any(run.health.unassessed for run in self.runs)

    @property
    def worst_finding(self) -> Finding | None:
        findings = (finding for run in self.runs for finding in run.health.alarms)
        return max(findings, key=lambda finding: finding.severity, default=None)


@dataclass(frozen=True)
class Contest:
    """Groups whose values mean the same, the best first."""

    groups: tuple[SeedGroup, ...]
    first_step: int
    last_step: int
    measure: str

    @property
    def source_text(self) -> str:
        """What the values are taken from, going by the best group."""
        run = self.groups[0].runs[0]
        if self.measure == EVALUATION:
            return ", ".join(headline_sets([*self.groups[0].values]))
        metric = run.roles.names.get(_ROLES[self.measure], "") if self.measure in _ROLES else self.measure
        functions = sorted(reward_functions(run)) if self.measure == REWARD else []
        text = f"{metric}, guessed from its name" if metric in run.roles.guessed else metric
        return f"{text}, from {', '.join(functions)}" if functions else text

    @property
    def steps_text(self) -> str:
        first, last = self.first_step, self.last_step
        return f"over steps {first}-{last}" if first < last else f"at step {last}"


@dataclass(frozen=True)
class Comparison:
    contests: tuple[Contest, ...]
    """The one with the most runs first."""
    settings: tuple[str, ...]
    """Those that differ between groups."""

    @property
    def groups(self) -> list[SeedGroup]:
        return [group for contest in self.contests for group in contest.groups]

    @property
    def needs_names(self) -> bool:
        """Whether the settings fail to tell the groups apart."""
        labels = [tuple(group.settings.get(name) for name in self.settings) for group in self.groups]
        return len(set(labels)) < len(labels) or not self.settings or len(self.contests) > 1


def series_of(run: Run, measure: str, sets: tuple[str, ...] = ()) -> Series:
    if measure == EVALUATION:
        score = validation_score(run, sets)
        return score.series if score else EMPTY
    if measure in run.metrics and measure != REWARD:
        return run.metrics[measure]
    if measure in _ROLES:
        return run.series(_ROLES[measure])
    names = [name for name in run.metrics if name.endswith(f"/{measure}") and not is_evaluation(name)]
    name = run.roles.components.get(measure) or (names[0] if len(names) == 1 else "")
    return run.metrics.get(name, EMPTY)


def measures_of(runs: Sequence[Run], pins: Sequence[str]) -> list[str]:
    """Reward, and of validation and the pinned metrics those that some run has."""
    evaluation = [EVALUATION] if any(run.roles.validation for run in runs) else []
    pinned = (pin for pin in pins if any(pin in run.metrics for run in runs))
    return list(dict.fromkeys([default_measure(runs), *evaluation, *pinned]))


def default_measure(runs: Sequence[Run]) -> str:
    has_reward = any(Role.REWARD in run.roles.names for run in runs)
    return EVALUATION if not has_reward and any(run.roles.validation for run in runs) else REWARD


def compare(runs: Sequence[Run], measure: str = REWARD) -> Comparison:
    alike: dict[Hashable, list[list[Run]]] = defaultdict(list)
    shared_sets = headline_sets(runs)
    for group in seed_groups(runs):
        lead = max(group, key=lambda run: len(run.metrics))
        alike[_what_is_measured(lead, measure, shared_sets)].append(group)
    unmeasured = alike.pop(None, [])
    ordered = sorted(alike.values(), key=lambda groups: -sum(map(len, groups))) or [[]]
    ordered[0] += unmeasured
    settings = tuple(name for name in differing_settings(runs) if not is_seed(name))
    return Comparison(tuple(_contest(groups, measure) for groups in ordered if groups), settings)


def _what_is_measured(run: Run, measure: str, shared_sets: tuple[str, ...]) -> Hashable:
    """The totals of other reward functions or weights cannot be compared, nor can scores on other sets."""
    if measure == EVALUATION:
        return shared_sets or headline_sets([run]) or None
    if measure != REWARD or Role.REWARD not in run.roles.names:
        return None
    weights = run_setting(run, Knob.REWARD_WEIGHTS)
    if isinstance(weights, tuple) and set(weights) == {1}:
        weights = None
    return reward_functions(run), weights, is_evaluation(run.roles.names[Role.REWARD])


def _contest(members: list[list[Run]], measure: str) -> Contest:
    runs = [run for group in members for run in group]
    own_sets = [sets for run in runs if (sets := headline_sets([run]))]
    sets = headline_sets(runs) or (mode(own_sets) if own_sets else ())
    all_series = {run: series for run in runs if len(series := series_of(run, measure, sets))}
    last = _last_shared_step({run: series.last_step for run, series in all_series.items()})
    first = last - max(1, last // 10) + 1
    means = {run: _mean_over(series, first, last) for run, series in all_series.items()}
    groups = []
    for group in members:
        values = {run: mean for run in group if (mean := means.get(run)) is not None}
        scores = [series_of(run, EVALUATION, sets).finite().between(0, last).at(None) for run in values]
        known = [score for score in scores if score is not None]
        groups.append(SeedGroup(tuple(group), values, fmean(known) if known else None))
    roles = {_ROLES.get(measure), *(run.roles.role_of(measure) for run in runs)}
    is_cost = "loss" in words(measure) or not roles.isdisjoint(_LOWER_IS_BETTER)
    groups.sort(key=lambda group: math.inf if group.mean is None else group.mean if is_cost else -group.mean)
    is_score = measure == EVALUATION or (names_a_score(measure) and "std" not in words(measure))
    return Contest(
        tuple(_judged(groups, _WORDS_FOR_SCORES if is_score or is_cost else _WORDS_FOR_OTHERS)),
        first,
        last,
        measure,
    )


def _mean_over(series: Series, first: int, last: int) -> float | None:
    """A series with rows on both sides of these steps, and none among them, is interpolated."""
    values = series.between(first, last).values
    if not series.first_step <= last <= series.last_step:
        return None
    if not len(values):
        values = np.interp([(first + last) / 2], series.steps, series.values)
    finite = values[np.isfinite(values)]
    return float(tame(finite).mean()) if len(finite) else None


def _last_shared_step(reached: Mapping[Run, int]) -> int:
    """The furthest that all have got, but for the few that are far behind or that stopped short."""
    if not reached:
        return 0
    typical = median_low(reached.values())
    went_on = {
        run: step for run, step in reached.items() if not _stopped_short(run, is_behind=step < 0.8 * typical)
    }
    reached = went_on if 2 * len(went_on) >= len(reached) else reached
    usual = median_high(reached.values())
    steps = sorted(step for step in reached.values() if 2 * step >= usual)
    finished = [
        step for run, step in reached.items() if run.progress.state is State.FINISHED and step >= steps[0]
    ]
    return min(*finished, *(step for step in steps if step >= 0.9 * steps[len(steps) // 4]), steps[-1])


def _stopped_short(run: Run, *, is_behind: bool) -> bool:
    is_going = run.progress.state in (State.LIVE, State.FINISHED)
    return run.ending is not None or (not is_going and (is_behind or (run.progress.fraction or 1) < 1))


def _judged(groups: list[SeedGroup], words_for_places: tuple[str, str]) -> list[SeedGroup]:
    best, rivals = groups[0], [group for group in groups[1:] if group.values]
    testable = [group for group in (best, *rivals) if len(group.values) > 1] if len(best.values) > 1 else []
    differences = differ_from_first([list(group.values.values()) for group in testable]) if testable else []
    first, behind = words_for_places
    is_worse = dict(zip(testable[1:], differences, strict=True))

    def judged(group: SeedGroup) -> SeedGroup:
        if not group.values:
            return replace(group, verdict="no value at these steps")
        if group is best:
            verdict = "alone" if not rivals else first if testable else "one seed: leads"
            return replace(group, is_best=True, is_within_noise=True if testable else None, verdict=verdict)
        if group not in is_worse:
            return replace(
                group, verdict="one seed: cannot be told" if len(group.values) == 1 else "cannot be told"
            )
        if is_worse[group]:
            return replace(group, is_within_noise=False, verdict=behind)
        mine, theirs = group.values.values(), best.values.values()
        if all_equal(list(mine)) and all_equal(list(theirs)):
            return replace(group, verdict="tied seeds: cannot be told")
        are_apart = max(mine) < min(theirs) or min(mine) > max(theirs)
        return replace(
            group, is_within_noise=True, verdict="behind, within noise" if are_apart else "within seed noise"
        )

    judged_groups = list(map(judged, groups))
    if rivals and rivals[0].mean == best.mean:
        return [replace(one, verdict=TIED) if one.mean == best.mean else one for one in judged_groups]
    return judged_groups


def left_out_text(groups: Sequence[SeedGroup], contest: Contest) -> str:
    """Empty where every seed counts."""

    def reason(run: Run) -> str:
        series = series_of(run, contest.measure)
        if not len(series):
            return f"logs no {contest.measure}"
        if series.first_step <= contest.last_step <= series.last_step:
            return f"its {contest.measure} is not finite there"
        return f"{run.progress.state.value} at step {run.progress.step or 0}"

    names = [
        f"{run.name} ({reason(run)})" for group in groups for run in group.runs if run not in group.values
    ]
    if not names:
        return ""
    listed = ", ".join(names[:_MOST_NAMED]) + (" and more" if names[_MOST_NAMED:] else "")
    return f"{count(len(names), 'run')} with no value {contest.steps_text}: {listed}."
