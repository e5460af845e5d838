"""What is going wrong in a run. A check is a pure function of roles, so it serves every trainer.

It yields drafts, whose advice is then squared with the others' and put in the trainer's own words.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from grpotop.analysis.health import (
    components,
    hacking,
    lengths,
    rewards,
    sampling,
    signal,
    speed,
    stability,
    text,
    validation,
)
from grpotop.analysis.health.advice import Draft, advised, unsound_from
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.normal import what_is_normal
from grpotop.model.finding import MUTED, Finding, Health, Kind
from grpotop.model.run import Run
from grpotop.model.terms import Role

CHECKS: dict[Kind, Callable[[Evidence], Iterator[Draft]]] = {
    Kind.NON_FINITE: stability.non_finite,
    Kind.REWARD_COLLAPSE: rewards.reward_collapse,
    Kind.REWARD_NOT_IMPROVING: rewards.reward_not_improving,
    Kind.HACKING_SUSPECT: hacking.hacking_suspect,
    Kind.DEGENERATE_TEXT: text.degenerate_text,
    Kind.DEAD_COMPONENT: components.dead_component,
    Kind.SATURATED_COMPONENT: components.saturated_component,
    Kind.ZERO_ADVANTAGE: signal.zero_advantage,
    Kind.NO_GRADIENT: signal.no_gradient,
    Kind.EVAL_DECLINE: validation.eval_decline,
    Kind.TRUNCATION_HIGH: lengths.truncation_high,
    Kind.TRUNCATION_RISING: lengths.truncation_rising,
    Kind.LENGTH_RUNAWAY: lengths.length_runaway,
    Kind.LENGTH_COLLAPSE: lengths.length_collapse,
    Kind.KL_BLOWUP: stability.kl_blowup,
    Kind.GRAD_SPIKE: stability.grad_spike,
    Kind.ENTROPY_COLLAPSE: sampling.entropy_collapse,
    Kind.ENTROPY_EXPLOSION: sampling.entropy_explosion,
    Kind.SAMPLER_MISMATCH: sampling.sampler_mismatch,
    Kind.SLOWDOWN: speed.slowdown,
}
_FOR_ANY_TRAINING = (Kind.NON_FINITE, Kind.GRAD_SPIKE)
_SIGNS_OF_RL = (Role.REWARD, Role.REWARD_STD, Role.LENGTH, Role.TRUNCATION, Role.CLIP, Role.KL)
_FEWEST_CHECKS = 3
_INSTABILITY = {Kind.KL_BLOWUP, Kind.ENTROPY_EXPLOSION, Kind.GRAD_SPIKE, Kind.SAMPLER_MISMATCH}
_LENGTHS = {Kind.LENGTH_RUNAWAY, Kind.LENGTH_COLLAPSE, Kind.TRUNCATION_HIGH, Kind.TRUNCATION_RISING}
_AFTER_A_FALL = _LENGTHS | {Kind.ZERO_ADVANTAGE, Kind.DEAD_COMPONENT, Kind.EVAL_DECLINE, Kind.DEGENERATE_TEXT}
# What each kind tends to bring with it. Where their steps meet, they are told as one story.
_COMPANIONS = {
    Kind.NON_FINITE: _INSTABILITY | _AFTER_A_FALL | {Kind.REWARD_COLLAPSE},
    Kind.REWARD_COLLAPSE: _INSTABILITY | _AFTER_A_FALL,
    Kind.KL_BLOWUP: {Kind.GRAD_SPIKE, Kind.ENTROPY_EXPLOSION},
    Kind.HACKING_SUSPECT: _LENGTHS
    | {Kind.DEAD_COMPONENT, Kind.EVAL_DECLINE, Kind.ENTROPY_COLLAPSE, Kind.DEGENERATE_TEXT},
    Kind.DEGENERATE_TEXT: _LENGTHS | {Kind.ENTROPY_EXPLOSION, Kind.DEGENERATE_TEXT},
    Kind.NO_GRADIENT: {Kind.REWARD_NOT_IMPROVING},
    Kind.ZERO_ADVANTAGE: {
        Kind.SATURATED_COMPONENT,
        Kind.DEAD_COMPONENT,
        Kind.ENTROPY_COLLAPSE,
        Kind.REWARD_NOT_IMPROVING,
    },
    Kind.TRUNCATION_RISING: {Kind.TRUNCATION_HIGH, Kind.LENGTH_RUNAWAY},
    Kind.TRUNCATION_HIGH: {Kind.TRUNCATION_RISING, Kind.LENGTH_RUNAWAY, Kind.DEAD_COMPONENT},
}


def examine(run: Run, muted: Collection[Kind] = ()) -> Health:
    evidence = Evidence(run)
    is_rl = any(map(evidence.has, _SIGNS_OF_RL))
    drafts: list[Draft] = []
    passed, skipped, errors = [], {}, {}
    for kind, check in CHECKS.items():
        try:
            if kind in muted:
                raise SkippedError(MUTED)
            if not is_rl and kind not in _FOR_ANY_TRAINING:
                raise SkippedError("no RL metrics are logged")
            with np.errstate(all="ignore"):
                found = list(check(evidence))
        except SkippedError as reason:
            skipped[kind] = str(reason)
        except Exception as error:  # The other checks still run, and this one is reported.
            errors[kind] = repr(error)
        else:
            drafts += found
            if not found:
                passed.append(kind)
    # "Not improving" would be a poor name for a fall.
    if any(draft.finding.kind is Kind.REWARD_COLLAPSE and draft.finding.active for draft in drafts):
        drafts = [draft for draft in drafts if draft.finding.kind is not Kind.REWARD_NOT_IMPROVING]
        skipped[Kind.REWARD_NOT_IMPROVING] = "reward has collapsed"
        passed = [kind for kind in passed if kind is not Kind.REWARD_NOT_IMPROVING]
    findings = tuple(_as_stories(advised(run, drafts)))
    normal = what_is_normal(run, findings)
    return Health(
        findings, tuple(passed), skipped, errors, normal, _why_unassessed(run, skipped), unsound_from(drafts)
    )


def _why_unassessed(run: Run, skipped: Mapping[Kind, str]) -> str | None:
    if not run.metrics:
        return "nothing is logged yet"
    if Role.REWARD not in run.roles.names:
        return "no reward was found. If one is logged, name it under [roles] in config.toml"
    unable = {kind: reason for kind, reason in skipped.items() if reason != MUTED}
    if Kind.REWARD_COLLAPSE in unable:
        return unable[Kind.REWARD_COLLAPSE]
    ran = len(CHECKS) - len(unable)
    return f"only {ran} of {len(CHECKS)} checks could run" if ran < _FEWEST_CHECKS else None


def _as_stories(findings: list[Finding]) -> Iterator[Finding]:
    left = sorted(findings, key=_importance)
    while left:
        lead, *rest = left
        related = [
            one for one in rest if one.kind in _COMPANIONS.get(lead.kind, ()) and _steps_meet(lead, one)
        ]
        left = [one for one in rest if one not in related]
        yield lead
        yield from (replace(one, part_of=lead.kind) for one in related)


def _importance(finding: Finding) -> tuple[int, bool, bool, int, str]:
    """A component that is merely at its best is the least of news, even while it lasts."""
    is_trifle = finding.kind is Kind.SATURATED_COMPONENT
    return -finding.severity, is_trifle, not finding.active, list(Kind).index(finding.kind), finding.metric


def _steps_meet(one: Finding, other: Finding) -> bool:
    slack = max(10, one.start_step // 10)
    if one.kind in (Kind.NON_FINITE, Kind.REWARD_COLLAPSE) and other.kind in _AFTER_A_FALL:
        return one.start_step - slack <= other.start_step <= one.end_step + slack
    return one.start_step <= other.end_step + slack and other.start_step <= one.end_step + slack
