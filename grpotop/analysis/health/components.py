"""Checks on the reward's components. `docs/findings.md` gives every threshold's source."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.advice import Advice, Draft
from grpotop.analysis.health.evidence import Evidence, Track, most_telling
from grpotop.analysis.health.windows import Episode, delayed, episodes, holds_now, trailing_mean
from grpotop.formatting import number
from grpotop.interpret.vocabulary import names_a_penalty
from grpotop.model.finding import Kind, Severity


def is_penalty(name: str, component: Track) -> bool:
    """For a penalty, 0 is the best value."""
    return names_a_penalty(name) or component.values.max() <= 0 > component.values.min()


def dead_component(evidence: Evidence) -> Iterator[Draft]:
    for name, component in evidence.components(10).items():
        values = component.values
        is_stuck = _is_always_penalised(component)
        if is_penalty(name, component) and not is_stuck:
            continue
        width = component.rows(29)
        scored = trailing_mean(values != 0, width)
        if is_stuck:
            episode, message = component.whole, f"{name} is always {number(values[0], 3)}"
        elif never_scores(component):
            episode, rows = component.whole, int(np.count_nonzero(values))
            message = (
                f"{name} is always 0" if not rows else f"{name} is 0 in all but {rows} of {len(values)} rows"
            )
        elif found := episodes(
            (scored == 0) & (np.fmax.accumulate(delayed(scored, width)) >= 0.6), scored < 0.1
        ):
            episode = most_telling(component, found)
            episode = Episode(episode.first - width + 1, episode.last)
            until = "" if component.is_current(episode) else f" until step {component.step(episode.last)}"
            message = f"{name} fell to 0 at step {component.step(episode.first)} and stayed there{until}"
        else:
            continue
        yield component.finding(
            Kind.DEAD_COMPONENT,
            component.severity([episode]),
            episode,
            message,
            Advice(
                "It teaches nothing. Run it on a few real completions: a strict pattern, or a closing tag "
                "that the length cap cuts off, is the usual cause."
            ),
        )


def _is_always_penalised(component: Track) -> bool:
    """The same negative score in every row is the one for failing."""
    low, high = float(component.values.min()), float(component.values.max())
    return high < 0 and high - low <= 1e-4 * abs(low)


def never_scores(component: Track) -> bool:
    share = trailing_mean(component.values != 0, len(component), least=min(10, component.rows(10)))
    return holds_now(share <= 0.02, share <= 0.05)


def saturated_component(evidence: Evidence) -> Iterator[Draft]:
    for name, component in evidence.components(20).items():
        values, best = component.values, float(component.values.max())
        if _is_always_penalised(component) or not (values.any() or is_penalty(name, component)):
            continue
        at_best = trailing_mean(
            values >= best - 1e-3 * abs(best), component.rows(29), least=component.rows(19)
        )
        found = episodes(at_best >= 0.9, at_best >= 0.6)
        if found and component.is_current(found[-1]):
            episode = Episode(max(0, found[-1].first - component.rows(29) + 1), found[-1].last)
            yield component.finding(
                Kind.SATURATED_COMPONENT,
                Severity.NOTE,
                episode,
                f"{name} has sat at its best value, {number(best, 3)}, since step "
                f"{component.step(episode.first)}",
                Advice("A constant cancels within a group, which is fine while other components still vary."),
            )
