"""Checks on the functions that make up the reward."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, Witness, check
from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import Episode, Track, episode_to_report, lasting_severity
from grpotop.analysis.windows import delayed, highest_so_far, trailing_mean
from grpotop.formatting import number
from grpotop.interpret.vocabulary import names_a_penalty
from grpotop.model.finding import Kind, Severity

# Both checks judge a component over this many steps.
_WINDOW_STEPS = 29
# Values count as constant if they differ by less than this share of their size, since consoles round.
_CONSTANT_TOLERANCE = 1e-4


def is_penalty(name: str, component: Track) -> bool:
    """Tell whether 0 is a component's best value, going by its name or by its never being positive."""
    if names_a_penalty(name):
        return True
    return bool(component.values.min() < 0 and component.values.max() <= 0)


def _is_always_penalised(component: Track) -> bool:
    """Tell whether a component has one negative score in every row, which must be its score for failing."""
    lowest = float(component.values.min())
    highest = float(component.values.max())
    return highest < 0 and highest - lowest <= _CONSTANT_TOLERANCE * abs(lowest)


_DEAD_FEWEST_STEPS = 10
# A component "never scores" once at most this share of its rows so far are non-zero.
_NEVER_SCORES_SHARE = 0.02
# That finding ends when the share of non-zero rows rises above this.
_SCORES_AFTER_ALL_SHARE = 0.05
# A component has died if it is 0 for a whole window, after it scored in this share of an earlier one.
_ONCE_ALIVE_SHARE = 0.6
# A dead component has recovered when it is non-zero in this share of a window.
_REVIVED_SHARE = 0.1

_TEACHES_NOTHING = Advice("It teaches nothing. Run it on a few real completions.", told_by=(Witness.SAMPLES,))


@check(Kind.DEAD_COMPONENT, priority=30)
def dead_component(evidence: Evidence) -> Iterator[Draft]:
    """Find each reward function that never scores, or has stopped scoring. A penalty may rightly be 0."""
    for name, component in evidence.require_components(steps=_DEAD_FEWEST_STEPS).items():
        if _is_always_penalised(component):
            yield _dead_component_draft(
                component.all_rows, f"{name} is always {number(component.values[0], 3)}"
            )
        elif is_penalty(name, component):
            continue
        elif not component.values.any():
            yield _dead_component_draft(component.all_rows, f"{name} is always 0")
        elif never_scores(component):
            scoring_rows = np.count_nonzero(component.values)
            message = f"{name} is 0 in all but {scoring_rows} of {len(component)} rows"
            yield _dead_component_draft(component.all_rows, message)
        else:
            yield from _stopped_scoring(name, component)


def never_scores(component: Track) -> bool:
    """Tell whether a component has been 0 in nearly all of its rows."""
    min_rows = component.rows_needed(_DEAD_FEWEST_STEPS)
    share_so_far = trailing_mean(component.values != 0, len(component), min_rows=min_rows)
    return component.is_sustained_now(
        share_so_far <= _NEVER_SCORES_SHARE, continues_while=share_so_far <= _SCORES_AFTER_ALL_SHARE
    )


def _stopped_scoring(name: str, component: Track) -> Iterator[Draft]:
    """Find a whole window of zeros in a component that once scored in most rows."""
    width = component.window(_WINDOW_STEPS)
    scoring_share = trailing_mean(component.values != 0, width)
    was_alive = highest_so_far(delayed(scoring_share, width)) >= _ONCE_ALIVE_SHARE
    episodes = component.sustained(
        was_alive & (scoring_share == 0), continues_while=scoring_share < _REVIVED_SHARE
    )
    if not episodes:
        return
    episode = episode_to_report(episodes).with_first_window(width)
    message = f"{name} fell to 0 at step {episode.first_step} and stayed there"
    if not episode.is_active:
        message += f" until step {episode.last_step}"
    yield _dead_component_draft(episode, message)


def _dead_component_draft(episode: Episode, message: str) -> Draft:
    return Draft.of(episode, lasting_severity([episode]), message, _TEACHES_NOTHING)


_SATURATED_FEWEST_STEPS = 20
# A row counts as being at the component's best value if it is within this share of that value.
_BEST_TOLERANCE = 1e-3
# A component becomes saturated when this share of a window's rows are at its best value.
_SATURATED_SHARE = 0.9
# It stays saturated until the share falls below this.
_STILL_SATURATED_SHARE = 0.6


@check(Kind.SATURATED_COMPONENT, priority=5, is_trivial=True)
def saturated_component(evidence: Evidence) -> Iterator[Draft]:
    """Find each reward function that is currently stuck at its best value. Past episodes are ignored."""
    for name, component in evidence.require_components(steps=_SATURATED_FEWEST_STEPS).items():
        if _always_has_failing_score(name, component):  # `dead_component` reports it.
            continue
        best = float(component.values.max())
        is_at_best = component.values >= best - _BEST_TOLERANCE * abs(best)
        width = component.window(_WINDOW_STEPS)
        share = trailing_mean(is_at_best, width, min_rows=component.window(_SATURATED_FEWEST_STEPS - 1))
        episodes = component.sustained(
            share >= _SATURATED_SHARE, continues_while=share >= _STILL_SATURATED_SHARE
        )
        if not episodes or not episodes[-1].is_active:
            continue
        episode = episodes[-1].with_first_window(width)
        message = f"{name} has sat at its best value, {number(best, 3)}, since step {episode.first_step}"
        advice = Advice("A constant cancels within a group, which is fine while other components still vary.")
        yield Draft.of(episode, Severity.NOTE, message, advice)


def _always_has_failing_score(name: str, component: Track) -> bool:
    """Tell whether a component has its score for failing in every row. That is 0, except for a penalty."""
    if is_penalty(name, component):
        return _is_always_penalised(component)
    return not component.values.any()
