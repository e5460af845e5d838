"""Checks that there is something to learn from, and that it reaches the weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from grpotop.analysis.health.advice import Advice, Draft
from grpotop.analysis.health.evidence import Evidence, SkippedError, Track, from_onset, most_telling
from grpotop.analysis.health.windows import Episode, episodes, holds_now, trailing_mean
from grpotop.analysis.knobs import own_setting
from grpotop.formatting import percent
from grpotop.interpret.trainer import positive_run_setting, run_setting, trainer_of
from grpotop.interpret.vocabulary import is_evaluation, names_the_outcome
from grpotop.model.finding import Kind, Severity
from grpotop.model.run import Run
from grpotop.model.series import EMPTY, Ints, Mask, Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# Both are our own choice.
_FEWEST_FLAT_BATCHES = 3
_PENALTY_GRADIENT_SPREAD = 2.5

_ALL_RIGHT = Advice("These prompts are solved: add harder ones, or stop.", not_higher=(Knob.LEARNING_RATE,))
_ALL_WRONG = Advice(
    "No sample does well: check the scorer on real ones, or add easier prompts.",
    higher=(Knob.GROUP_SIZE, Knob.TEMPERATURE),
    not_higher=(Knob.LEARNING_RATE,),
)
_EITHER = Advice(
    "Read some groups, to see whether they are too easy, too hard, or all the same text. Drop such prompts.",
    higher=(Knob.GROUP_SIZE, Knob.TEMPERATURE),
    not_higher=(Knob.LEARNING_RATE,),
)


class _Sign(NamedTuple):
    metric: str
    series: Series


@dataclass(frozen=True)
class _Flatness:
    metric: str
    share: Series
    of_groups: bool
    """If not, it is 1 at steps where every group was flat, and else 0."""
    is_by_gradient: bool = False


def zero_advantage(evidence: Evidence) -> Iterator[Draft]:
    flatness = _flatness(evidence.run)
    flat = Track.of(flatness.metric, flatness.share)
    least, width = flat.rows(9), flat.rows(39)
    if len(flat) < least:
        raise evidence.too_few()
    limit = 0.8 if flatness.of_groups else 0.7  # A wholly flat step says more than a flat group.
    share = trailing_mean(flat.values, width, least=least)
    # A few rows prove only a total lack.
    needed = np.where(np.arange(len(flat)) < flat.rows(19), 0.98, limit)
    is_total = trailing_mean(flat.values, flat.rows(19)) >= 0.98
    if not (found := episodes((share >= needed) | is_total, share >= limit - 0.2)):
        return
    episode = from_onset(flat, most_telling(flat, found), width, 0.6)
    advice = _advice_for(evidence, flat.step(episode.first), flat.step(episode.last))
    is_total_now = holds_now(is_total, trailing_mean(flat.values, flat.rows(19)) >= 0.9)
    is_hopeless = is_total_now and advice is not _ALL_RIGHT
    outcome = {_ALL_RIGHT: ", at about the best reward,", _ALL_WRONG: ", at a poor reward,"}.get(advice, ",")
    how_many = f"{percent(flat.mean(episode), 2)} of {'groups' if flatness.of_groups else 'steps'}"
    if flatness.is_by_gradient:
        what = "had about the gradient that the KL penalty alone gives, so their groups were probably flat"
    else:
        what = f"had equal rewards throughout{outcome} and so taught nothing"
    severity = Severity.CRITICAL if is_hopeless and not flatness.is_by_gradient else flat.severity(found)
    yield flat.finding(
        Kind.ZERO_ADVANTAGE, severity, episode, f"{_span(flat, episode)}, {how_many} {what}", advice
    )


def no_gradient(evidence: Evidence) -> Iterator[Draft]:
    run, track = evidence.run, evidence.track(Role.GRAD_NORM, 5, "gradient norm")
    metric, norms = track.metric, run.metrics[track.metric]
    has_signal = _varies_within_groups(run, norms.steps)
    if not has_signal.any():
        raise SkippedError("nothing shows that rewards vary within groups")
    if track.logging_interval > 1 and track.values.any():
        # A row's norm is that of its last step alone, which may have been flat though the others were not.
        has_signal &= _flat_groups(run).series.values_at(norms.steps, np.nan) < 0.3
    frozen = Track.of(metric, Series(norms.steps[has_signal], 1.0 * (norms.values[has_signal] == 0)))
    width = frozen.rows(9)
    share = trailing_mean(frozen.values, width, least=frozen.rows(5))
    if not (found := episodes(share == 1, share >= 0.7)):
        return
    episode = from_onset(frozen, most_telling(frozen, found), width, 0.5)
    truncated = evidence.maybe(Role.TRUNCATION)
    if truncated and truncated.late >= 0.9 and own_setting(run, Knob.MASK_TRUNCATED) is not False:
        advice = Advice(
            "Nearly every answer is cut off. If those are masked, no loss is left.", higher=(Knob.LENGTH_CAP,)
        )
    else:
        advice = Advice(
            "The weights are not changing. Check that some parameters require a gradient, such as an "
            "adapter's, and that nothing masks the whole loss.",
            not_higher=(Knob.LEARNING_RATE, Knob.GROUP_SIZE),
        )
    yield frozen.finding(
        Kind.NO_GRADIENT,
        Severity.CRITICAL if frozen.is_current(episode) else frozen.severity(found),
        episode,
        f"{_span(frozen, episode)}, the gradient was exactly 0 although rewards varied",
        advice,
    )


def _span(track: Track, episode: Episode) -> str:
    first, last = track.step(episode.first), track.step(episode.last)
    return f"From step {first}" if track.is_current(episode) else f"From step {first} to {last}"


def _flat_groups(run: Run) -> _Sign:
    """The share of groups with equal rewards, in whichever way the trainer tells it."""
    names, trainer = run.roles.names, trainer_of(run)
    is_of_batch = any(
        run.settings.get(name) == value for name, value in trainer.batch_spread_settings.items()
    )
    if Role.ZERO_STD in names and not is_of_batch and not _penalty_hides_flat_groups(run):
        return _Sign(names[Role.ZERO_STD], run.series(Role.ZERO_STD))
    if mixed := run.series(Role.MIXED):
        return _Sign(names[Role.MIXED], Series(mixed.steps, 1 - mixed.values))
    if (wrong := run.series(Role.ALL_WRONG)) and (right := run.series(Role.ALL_RIGHT)):
        either = wrong.values + right.values_at(wrong.steps, np.nan)
        return _Sign(names[Role.ALL_WRONG], Series(wrong.steps, either))
    counts = [
        name
        for name in run.metrics
        if trainer.flat_group_counts and fnmatchcase(name, trainer.flat_group_counts)
    ]
    if (
        counts
        and (steps := run.series(Role.REWARD).steps).size
        and (groups := positive_run_setting(run, Knob.PROMPTS))
    ):
        total = np.nansum([run.metrics[name].values_at(steps, np.nan) for name in counts], axis=0)
        return _Sign(counts[0], Series(steps, np.minimum(1, total / groups)))
    return _Sign("", EMPTY)


def _spreads(run: Run) -> Iterator[_Sign]:
    """What is 0 at a step where every group is flat. Those of the advantages come first."""
    names = run.roles.names
    if Role.ADVANTAGE_STD in names:
        yield _Sign(names[Role.ADVANTAGE_STD], run.series(Role.ADVANTAGE_STD))
    for low, high in ((Role.ADVANTAGE_MIN, Role.ADVANTAGE_MAX), (Role.REWARD_MIN, Role.REWARD_MAX)):
        if run.series(low) and (top := run.series(high)):
            bottom = run.series(low).values_at(top.steps, np.nan)
            yield _Sign(names[high], Series(top.steps, top.values - bottom))
    if Role.REWARD_STD in names:
        yield _Sign(names[Role.REWARD_STD], run.series(Role.REWARD_STD))


def _varies_within_groups(run: Run, steps: Ints) -> Mask:
    """A whole batch's spread is weak evidence, and counts only where nothing better is logged."""
    if is_evaluation(run.roles.names.get(Role.REWARD, "")):
        return np.zeros(len(steps), bool)
    if groups := _flat_groups(run).series:
        return groups.values_at(steps, np.nan) < 0.95
    spread = next((series for _, series in _spreads(run)), EMPTY)
    is_best_evidence = Role.ZERO_STD not in run.roles.names or _penalty_hides_flat_groups(run)
    return (spread.values_at(steps, np.nan) > 0) & is_best_evidence


def _penalty_hides_flat_groups(run: Run) -> bool:
    """Say whether the logged share of flat groups is of rewards less a KL penalty, which are never equal.

    The settings may show it. So does a share below 1 at a step where the whole batch scored alike.
    """
    if trainer_of(run).penalised_spread_setting in run.settings:
        return run_setting(run, Knob.KL_WEIGHT) != 0
    spread = run.series(Role.REWARD_STD)
    shares = run.series(Role.ZERO_STD).values_at(spread.steps[spread.values == 0], np.nan)
    return Role.KL in run.roles.names and int(np.count_nonzero(shares == 0)) >= _FEWEST_FLAT_BATCHES


def _flatness_by_gradient(run: Run) -> _Flatness:
    """Take a step for flat if its gradient is no larger than at the steps where all rewards were equal.

    At those steps the KL penalty alone made the gradient, so they show how large that part of it is.
    """
    norms = run.series(Role.GRAD_NORM).finite()
    is_flat_batch = run.series(Role.REWARD_STD).values_at(norms.steps, np.nan) == 0
    if np.count_nonzero(is_flat_batch) < _FEWEST_FLAT_BATCHES:
        raise SkippedError("a KL penalty in the reward hides how many groups are flat")
    penalty_alone = float(np.median(norms.values[is_flat_batch]))
    is_flat = is_flat_batch | (norms.values <= _PENALTY_GRADIENT_SPREAD * penalty_alone)
    share = Series(norms.steps, 1.0 * is_flat)
    return _Flatness(run.roles.names[Role.GRAD_NORM], share, of_groups=False, is_by_gradient=True)


def _flatness(run: Run) -> _Flatness:
    if _penalty_hides_flat_groups(run) and not _flat_groups(run).series:
        return _flatness_by_gradient(run)
    metric, groups = _flat_groups(run)
    signs = list(_spreads(run))
    if norms := run.series(Role.GRAD_NORM):
        has_other_cause = _varies_within_groups(run, norms.steps)
        telling = np.where(has_other_cause, np.nan, norms.values)
        signs.append(_Sign(run.roles.names[Role.GRAD_NORM], Series(norms.steps, telling)))
    reward = run.series(Role.REWARD)
    if not groups and not any(_spreads(run)) and len(reward) > 1:
        # A mean that never moves is that of samples that all score alike.
        signs.append(_Sign(run.roles.names[Role.REWARD], Series(reward.steps[1:], np.diff(reward.values))))
    if not groups and not signs:
        raise SkippedError("no reward spread is logged")
    steps = (groups or reward or signs[0].series).steps
    zeros = {name: series.values_at(steps, np.nan) == 0 for name, series in signs}
    is_flat = np.any([np.zeros(len(steps), bool), *zeros.values()], axis=0)
    if groups:
        return _Flatness(metric, Series(steps, np.where(is_flat, 1, groups.values)), of_groups=True)
    if not any(_spreads(run)) and not is_flat.mean() > 0.2:
        raise SkippedError("no reward spread is logged")
    return _Flatness(
        max(zeros, key=lambda name: zeros[name].sum()), Series(steps, 1.0 * is_flat), of_groups=False
    )


def _advice_for(evidence: Evidence, first: int, last: int) -> Advice:
    run = evidence.run

    def level(series: Series) -> float:
        values = series.between((first + last) // 2, last).finite().values
        return float(values.mean()) if len(values) else np.nan

    wrong, right = level(run.series(Role.ALL_WRONG)), level(run.series(Role.ALL_RIGHT))
    if wrong + right > 0.5:
        return _ALL_WRONG if wrong > 3 * right else _ALL_RIGHT if right > 3 * wrong else _EITHER
    # A component that is named for the outcome says more than a total that a format reward pads.
    outcomes = [
        run.metrics[metric] for name, metric in run.roles.components.items() if names_the_outcome(name)
    ]
    scores = (outcomes[0] if outcomes else run.series(Role.REWARD)).finite()
    if not len(scores):
        return _EITHER
    peaks = (
        scores.values if outcomes else np.append(scores.values, run.series(Role.REWARD_MAX).finite().values)
    )
    now, bottom, top = level(scores), min(0.0, float(scores.values.min())), float(peaks.max())
    if 0.1 * bottom < now <= 0:
        return _EITHER  # Rewards that are all penalties have 0 as their best.
    if now <= 0 or now <= bottom + 0.25 * (top - bottom):
        return _ALL_WRONG
    # A run that has never scored 1, where that is the usual best, may just not have seen a good answer.
    return _ALL_RIGHT if top >= 0.9 and now >= 0.8 * top else _EITHER
