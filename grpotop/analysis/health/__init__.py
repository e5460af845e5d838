"""What is going wrong in a run. `examine` finds its symptoms, and then their causes.

A check is a pure function in `checks/`. It reads metrics by their role, so it serves every trainer:

1. It asks its `Evidence` for a `Track`, which holds one metric's values.
2. It asks the track for the `Episode`s in which some condition was sustained.
3. It yields a `Draft` of a finding about one of them.

A rule is a pure function in `causes/`. It reads a `Case`, which has those drafts, and may return a `Suspect`.
`diagnosis.py` makes diagnoses of the suspects. A finding that none explains says what to look at next.
"""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

import grpotop.analysis.health.checks  # noqa: F401 (Importing the checks declares them.)
from grpotop.analysis.health.advice import with_advice
from grpotop.analysis.health.case import Case
from grpotop.analysis.health.check import CHECKS, Advice, Draft
from grpotop.analysis.health.diagnosis import diagnosis_of, root_causes, run_rules
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.normal import what_is_normal
from grpotop.analysis.health.related import group_related
from grpotop.analysis.health.rule import Suspect
from grpotop.model.diagnosis import Diagnosis, RootCause
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.health import MUTED, Health, Muted
from grpotop.model.run import Run
from grpotop.model.terms import Role

# A run that logs a metric with any of these roles is taken to be reinforcement learning.
_RL_ROLES = (Role.REWARD, Role.REWARD_STD, Role.LENGTH, Role.TRUNCATION, Role.CLIP, Role.KL)

# Every threshold in this module is our own choice.

# If fewer checks than this could run, the run is reported as not assessed and not as healthy.
_FEWEST_CHECKS = 3


class _Outcomes(Struct):
    """The result of each check. A check that ran and found nothing has an empty list of drafts."""

    drafts: dict[Kind, list[Draft]] = field(default_factory=dict)
    skipped: dict[Kind, str] = field(default_factory=dict)
    errors: dict[Kind | RootCause, str] = field(default_factory=dict)

    @property
    def all_drafts(self) -> list[Draft]:
        return list(chain.from_iterable(self.drafts.values()))


def examine(run: Run, muted: Muted = ()) -> Health:
    """Find a run's symptoms and their causes, and leave out those that are muted."""
    evidence = Evidence(run)
    outcomes = _run_checks(evidence)
    # Muted checks are run too. Muting one makes a run no easier to judge, and it may be evidence for a cause.
    lacked_data = dict(outcomes.skipped)
    case = Case(evidence, dict(outcomes.drafts))
    if _is_rl(evidence):
        outcomes.errors.update(run_rules(case).items())
    _skip_muted(outcomes, muted)
    _skip_overruled(outcomes)
    _withhold_reassurance(outcomes, case)

    roots = _unmuted(root_causes(case), muted)
    unsound_from = _first_spoilt_step(outcomes.all_drafts, roots)
    advice_by_finding = _bare_findings(outcomes)
    findings = group_related(list(advice_by_finding))
    diagnoses = _diagnoses(roots, case, findings, unsound_from)
    findings = _advise_unexplained(findings, diagnoses, advice_by_finding, run, unsound_from)
    return Health(
        findings=tuple(findings),
        diagnoses=tuple(diagnoses),
        passed=tuple(kind for kind, drafts in outcomes.drafts.items() if not drafts),
        skipped=outcomes.skipped,
        errors={name: error for name, error in outcomes.errors.items() if name not in muted},
        normal=what_is_normal(run, findings, roots),
        unassessed=_why_unassessed(run, lacked_data),
        unsound_from=unsound_from,
    )


def _unmuted(roots: Mapping[RootCause, Suspect], muted: Muted) -> dict[RootCause, Suspect]:
    """Leave out the causes that are muted, and those that rest on a muted symptom."""
    return {
        cause: suspect
        for cause, suspect in roots.items()
        if cause not in muted and suspect.rests_on not in muted
    }


def _advise_unexplained(
    findings: Sequence[Finding],
    diagnoses: Sequence[Diagnosis],
    advice_by_finding: Mapping[Finding, Advice],
    run: Run,
    unsound_from: int | None,
) -> list[Finding]:
    """Put into words the advice of each finding that no diagnosis explains."""
    explained = {finding for diagnosis in diagnoses for finding in diagnosis.findings}
    is_calm = not diagnoses and all(finding.severity is Severity.NOTE for finding in findings)
    advised = []
    for finding in findings:
        if finding in explained:
            advised.append(finding)
        else:
            advice = advice_by_finding[replace(finding, part_of=None)]
            advised.append(with_advice(finding, advice, run, unsound_from, is_calm=is_calm))
    return advised


def _is_rl(evidence: Evidence) -> bool:
    return any(evidence.has(role) for role in _RL_ROLES)


def _run_checks(evidence: Evidence) -> _Outcomes:
    """Run each check in turn, and record its drafts, its reason for skipping or its exception."""
    outcomes = _Outcomes()
    is_rl = _is_rl(evidence)
    for kind in Kind:
        if kind not in CHECKS:
            # This kind is about the job, so `job_findings` reports it.
            continue
        if CHECKS[kind].needs_rl and not is_rl:
            outcomes.skipped[kind] = "no RL metrics were recognised"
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


def _skip_muted(outcomes: _Outcomes, muted: Muted) -> None:
    for kind in CHECKS:
        if kind in muted:
            outcomes.drafts.pop(kind, None)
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


def _withhold_reassurance(outcomes: _Outcomes, case: Case) -> None:
    """Do not call reward free of collapse in a run that was already ruined at its first row."""
    if outcomes.drafts.get(Kind.REWARD_COLLAPSE) != []:
        return
    for draft in outcomes.all_drafts:
        if draft.severity is Severity.CRITICAL and case.is_from_the_start(draft.start_step):
            del outcomes.drafts[Kind.REWARD_COLLAPSE]
            outcomes.skipped[Kind.REWARD_COLLAPSE] = "the run has no sound stretch to have fallen from"
            return


def _first_spoilt_step(drafts: Sequence[Draft], roots: Mapping[RootCause, Suspect]) -> int | None:
    """Return the earliest start of any trouble that makes later checkpoints unusable, or None."""
    steps = [draft.start_step for draft in drafts if draft.advice.spoils_checkpoints]
    steps += [suspect.step for suspect in roots.values() if suspect.spoils_checkpoints]
    return min(steps, default=None)


def _bare_findings(outcomes: _Outcomes) -> dict[Finding, Advice]:
    """Make a finding of each draft, with its advice kept beside it and not yet in words."""
    findings = {}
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
                advice="",
                pattern=draft.pattern,
            )
            findings[finding] = draft.advice
    return findings


def _diagnoses(
    roots: Mapping[RootCause, Suspect], case: Case, findings: list[Finding], unsound_from: int | None
) -> list[Diagnosis]:
    """Make the diagnoses, the most severe first. Each finding goes to the earliest cause that explains it."""
    diagnoses = []
    for cause, suspect in roots.items():
        # A finding that is the whole evidence for another cause is left for that one.
        reserved = {other.rests_on for other in roots.values() if other.stands_alone} - {suspect.rests_on}
        free = [finding for finding in findings if finding.kind not in reserved]
        diagnoses.append(diagnosis_of(cause, suspect, case, free, unsound_from))
        findings = [finding for finding in findings if finding not in diagnoses[-1].findings]
    return sorted(diagnoses, key=lambda diagnosis: -diagnosis.severity)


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
