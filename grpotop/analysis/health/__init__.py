"""What is going wrong in a run. `examine` runs every check, and puts the findings in order.

A check is a pure function in `checks/`. It reads metrics by their role, so it serves every trainer:

1. It asks its `Evidence` for a `Track`, which holds one metric's values.
2. It asks the track for the `Episode`s in which some condition was sustained.
3. It yields a `Draft` of a finding about one of them, with `Advice`.

One fault often shows in several metrics. The most important finding then comes first, and the related
findings follow it with their `part_of` field set to its kind.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

import grpotop.analysis.health.checks  # noqa: F401 (Importing the checks declares them.)
from grpotop.analysis.health.advice import advice_text, first_spoilt_step
from grpotop.analysis.health.check import CHECKS, Draft
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.normal import what_is_normal
from grpotop.analysis.trend import tenth
from grpotop.model.finding import MUTED, Finding, Health, Kind
from grpotop.model.run import Run
from grpotop.model.terms import Role

# A run that logs a metric with any of these roles is taken to be reinforcement learning.
_RL_ROLES = (Role.REWARD, Role.REWARD_STD, Role.LENGTH, Role.TRUNCATION, Role.CLIP, Role.KL)

# Every threshold in this module is our own choice.

# If fewer checks than this could run, the run is reported as not assessed and not as healthy.
_FEWEST_CHECKS = 3
# Start steps are only estimates, so a finding's step range is widened before it is compared with another's.
# It is widened by a tenth of its start step, and by at least this many steps.
_MIN_SLACK_STEPS = 10


@dataclass
class _Outcomes:
    """The result of each check. A check that ran and found nothing has an empty list of drafts."""

    drafts: dict[Kind, list[Draft]] = field(default_factory=dict)
    skipped: dict[Kind, str] = field(default_factory=dict)
    errors: dict[Kind, str] = field(default_factory=dict)

    @property
    def all_drafts(self) -> list[Draft]:
        return list(chain.from_iterable(self.drafts.values()))


def examine(run: Run, muted: Collection[Kind] = ()) -> Health:
    """Run every check that is not muted on a run's metrics."""
    outcomes = _run_checks(Evidence(run))
    # Muted checks are run too, since muting one does not make a run any easier to judge.
    lacked_data = dict(outcomes.skipped)
    _skip_muted(outcomes, muted)
    _skip_overruled(outcomes)
    findings = _group_related(_findings(run, outcomes))
    return Health(
        findings=tuple(findings),
        passed=tuple(kind for kind, drafts in outcomes.drafts.items() if not drafts),
        skipped=outcomes.skipped,
        errors=outcomes.errors,
        normal=what_is_normal(run, findings),
        unassessed=_why_unassessed(run, lacked_data),
        unsound_from=first_spoilt_step(outcomes.all_drafts),
    )


def _run_checks(evidence: Evidence) -> _Outcomes:
    """Run each check in turn, and record its drafts, its reason for skipping or its exception."""
    outcomes = _Outcomes()
    is_rl = any(evidence.has(role) for role in _RL_ROLES)
    for kind in Kind:
        if kind not in CHECKS:
            # This kind is about the job, so `job_findings` reports it.
            continue
        if CHECKS[kind].needs_rl and not is_rl:
            outcomes.skipped[kind] = "no RL metrics are logged"
            continue
        try:
            with np.errstate(all="ignore"):  # Windows are NaN until they have filled.
                outcomes.drafts[kind] = list(CHECKS[kind].find(evidence))
        except SkippedError as reason:
            outcomes.skipped[kind] = str(reason)
        except Exception as error:
            # A bug in one check is reported, and the other checks still run.
            outcomes.errors[kind] = repr(error)
    return outcomes


def _skip_muted(outcomes: _Outcomes, muted: Collection[Kind]) -> None:
    for kind in CHECKS:
        if kind in muted:
            outcomes.drafts.pop(kind, None)
            outcomes.errors.pop(kind, None)
            outcomes.skipped[kind] = MUTED


def _skip_overruled(outcomes: _Outcomes) -> None:
    """Mark as skipped each check that an active finding overrules, and drop that check's drafts.

    For example, "reward is not improving" adds nothing while reward has collapsed.
    """
    for kind, drafts in list(outcomes.drafts.items()):
        if not any(draft.active for draft in drafts):
            continue
        for overruled, reason in CHECKS[kind].overrules.items():
            outcomes.drafts.pop(overruled, None)
            outcomes.skipped[overruled] = reason


def _findings(run: Run, outcomes: _Outcomes) -> list[Finding]:
    """Make a finding of each draft, by adding its check's kind and putting its advice into words."""
    all_drafts = outcomes.all_drafts
    findings = []
    for kind, drafts in outcomes.drafts.items():
        for draft in drafts:
            finding = Finding(
                kind=kind,
                severity=draft.severity,
                metric=draft.metric,
                start_step=draft.start_step,
                end_step=draft.end_step,
                active=draft.active,
                message=draft.message,
                advice=advice_text(draft.advice, run, all_drafts),
                pattern=draft.pattern,
            )
            findings.append(finding)
    return findings


def _group_related(findings: list[Finding]) -> list[Finding]:
    """Sort findings by importance, with each leading finding followed by those that are part of it."""
    ordered = []
    remaining = sorted(findings, key=_importance_key)
    while remaining:
        lead, *others = remaining
        ordered.append(lead)
        remaining = []
        for finding in others:
            if _is_part_of(finding, lead):
                ordered.append(replace(finding, part_of=lead.kind))
            else:
                remaining.append(finding)
    return ordered


def _importance_key(finding: Finding) -> tuple[int, bool, bool, int, str]:
    """Return a sort key: severe findings first, then non-trivial, then active, then high-priority ones."""
    check = CHECKS[finding.kind]
    return -finding.severity, check.is_trivial, not finding.active, -check.priority, finding.metric


def _is_part_of(finding: Finding, lead: Finding) -> bool:
    """Tell whether a finding is of a kind that goes with `lead`, and happened at about the same steps."""
    check = CHECKS[lead.kind]
    slack = max(_MIN_SLACK_STEPS, tenth(lead.start_step))
    earliest = lead.start_step - slack
    latest = lead.end_step + slack
    if finding.kind in check.consequences:
        return earliest <= finding.start_step <= latest
    if finding.kind in check.companions:
        return earliest <= finding.end_step and finding.start_step <= latest
    return False


def _why_unassessed(run: Run, skip_reasons: Mapping[Kind, str]) -> str | None:
    """Say why the run cannot be called healthy even with no findings, or return None if it can."""
    if not run.metrics:
        return "nothing is logged yet"
    if Role.REWARD not in run.roles.names:
        return "no reward was found. If one is logged, name it under [roles] in config.toml"
    if Kind.REWARD_COLLAPSE in skip_reasons:
        return skip_reasons[Kind.REWARD_COLLAPSE]
    runnable_count = len(CHECKS) - len(skip_reasons)
    if runnable_count < _FEWEST_CHECKS:
        return f"only {runnable_count} of {len(CHECKS)} checks could run"
    return None
