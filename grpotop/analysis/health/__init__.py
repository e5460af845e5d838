"""What is going wrong in a run. `examine` runs every check, and puts the findings in order.

A check is a pure function in `checks/`. It reads metrics by their role, so it serves every trainer:

1. It asks its `Evidence` for a `Track`, which holds one metric's values.
2. It asks the track for the `Episode`s in which some condition was sustained.
3. It yields a `Draft` of a finding about one of them, with `Advice`.

One fault often shows in several metrics. The most important finding is then told first, and the others are
marked as part of its story.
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

_SIGNS_OF_RL = (Role.REWARD, Role.REWARD_STD, Role.LENGTH, Role.TRUNCATION, Role.CLIP, Role.KL)

# Every threshold in this module is our own choice.

# If fewer checks than this could run, a lack of findings means nothing.
_FEWEST_CHECKS = 3
# Onsets are only estimates, so two findings meet if they are within a tenth of the leading one's first step
# of each other, or within this many steps.
_LEAST_SLACK_STEPS = 10


@dataclass
class _Outcomes:
    """What came of each check. One that ran and found nothing has an empty list of drafts."""

    drafts: dict[Kind, list[Draft]] = field(default_factory=dict)
    skipped: dict[Kind, str] = field(default_factory=dict)
    errors: dict[Kind, str] = field(default_factory=dict)

    @property
    def all_drafts(self) -> list[Draft]:
        return list(chain.from_iterable(self.drafts.values()))


def examine(run: Run, muted: Collection[Kind] = ()) -> Health:
    """Run every check that is not muted on a run's metrics."""
    outcomes = _run_checks(Evidence(run), muted)
    _skip_overruled(outcomes)
    findings = _as_stories(_findings(run, outcomes))
    return Health(
        findings=tuple(findings),
        passed=tuple(kind for kind, drafts in outcomes.drafts.items() if not drafts),
        skipped=outcomes.skipped,
        errors=outcomes.errors,
        normal=what_is_normal(run, findings),
        unassessed=_why_unassessed(run, outcomes.skipped),
        unsound_from=first_spoilt_step(outcomes.all_drafts),
    )


def _run_checks(evidence: Evidence, muted: Collection[Kind]) -> _Outcomes:
    """Run each check in turn, and note what it found, why it was skipped or how it failed."""
    outcomes = _Outcomes()
    is_rl = any(evidence.has(role) for role in _SIGNS_OF_RL)
    for kind in Kind:
        if kind not in CHECKS:  # It is about the job, and `job_findings` gives it.
            continue
        if kind in muted:
            outcomes.skipped[kind] = MUTED
            continue
        if CHECKS[kind].needs_rl and not is_rl:
            outcomes.skipped[kind] = "no RL metrics are logged"
            continue
        try:
            with np.errstate(all="ignore"):  # Windows are NaN until they have filled.
                outcomes.drafts[kind] = list(CHECKS[kind].find(evidence))
        except SkippedError as reason:
            outcomes.skipped[kind] = str(reason)
        except Exception as error:  # This one is reported, and the other checks still run.
            outcomes.errors[kind] = repr(error)
    return outcomes


def _skip_overruled(outcomes: _Outcomes) -> None:
    """Skip the checks that another check's active finding makes pointless, and drop what they found."""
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


def _as_stories(findings: list[Finding]) -> list[Finding]:
    """Put the most important finding first, then those that are part of its story, and so on."""
    ordered = []
    remaining = sorted(findings, key=_order_of_telling)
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


def _order_of_telling(finding: Finding) -> tuple[int, bool, bool, int, str]:
    """Return a sort key that puts first the severe, then the active, then those with a high priority."""
    check = CHECKS[finding.kind]
    return -finding.severity, check.is_trivial, not finding.active, -check.priority, finding.metric


def _is_part_of(finding: Finding, lead: Finding) -> bool:
    """Tell whether a finding is of a kind that goes with `lead`, and happened at about the same steps."""
    check = CHECKS[lead.kind]
    slack = max(_LEAST_SLACK_STEPS, tenth(lead.start_step))
    earliest = lead.start_step - slack
    latest = lead.end_step + slack
    if finding.kind in check.consequences:
        return earliest <= finding.start_step <= latest
    if finding.kind in check.companions:
        return earliest <= finding.end_step and finding.start_step <= latest
    return False


def _why_unassessed(run: Run, skipped: Mapping[Kind, str]) -> str | None:
    """Say why a lack of findings would mean nothing. Return None for a run that was understood."""
    if not run.metrics:
        return "nothing is logged yet"
    if Role.REWARD not in run.roles.names:
        return "no reward was found. If one is logged, name it under [roles] in config.toml"
    unable = {kind: reason for kind, reason in skipped.items() if reason != MUTED}
    if Kind.REWARD_COLLAPSE in unable:
        return unable[Kind.REWARD_COLLAPSE]
    able_count = len(CHECKS) - len(unable)
    if able_count < _FEWEST_CHECKS:
        return f"only {able_count} of {len(CHECKS)} checks could run"
    return None
