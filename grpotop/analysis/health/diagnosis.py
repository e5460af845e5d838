"""Finds the causes of a run's symptoms.

Every rule in `causes/` is asked for a suspect. A ruined run gives several, since one mistake brings about the
signs of others. So the suspects are put in the order in which they began, and each is dropped if an earlier
one can account for it. One mistake then gives one diagnosis.
"""

from collections.abc import Sequence
from functools import cmp_to_key

import numpy as np

import grpotop.analysis.health.causes  # noqa: F401 (Importing the rules declares them.)
from grpotop.analysis.health.advice import resume_text
from grpotop.analysis.health.case import Case
from grpotop.analysis.health.rule import RULES, Suspect
from grpotop.analysis.knobs import in_own_words
from grpotop.analysis.summary import warning_text
from grpotop.analysis.trend import tenth
from grpotop.model.diagnosis import Diagnosis, RootCause
from grpotop.model.finding import Finding, Kind, Severity

# A symptom's first step is only an estimate. So it may lie this many steps before that of its cause, or a
# tenth of the run so far if that is more. It is our own choice.
_ONSET_ERROR_STEPS = 10
# These findings are about the whole run, so their first step does not say when the trouble began.
_UNDATED_KINDS = (Kind.REWARD_NOT_IMPROVING, Kind.HACKING_SUSPECT, Kind.SATURATED_COMPONENT)


def run_rules(case: Case) -> dict[RootCause, str]:
    """Fill in `case.suspects`, and return the error of each rule that raised one."""
    errors = {}
    # The rule for a resume is the last to run, because it asks whether any other trouble began with one.
    for cause in sorted(RULES, key=lambda cause: cause is RootCause.RESUME):
        try:
            with np.errstate(all="ignore"):
                suspect = RULES[cause].suspect(case)
        except Exception as error:  # A bug in one rule is reported, and the other rules still run.
            errors[cause] = repr(error)
            continue
        if suspect:
            case.suspects[cause] = suspect
    return errors


def root_causes(case: Case) -> dict[RootCause, Suspect]:
    """Keep the suspects that no earlier one accounts for, the earliest first."""
    roots: dict[RootCause, Suspect] = {}
    for cause in _earliest_first(case):
        suspect = case.suspects[cause]
        is_mimicked = any(_accounts_for(root, roots[root], cause, case) for root in roots)
        # A resume is the cause of whatever began with it, and quotes the evidence for that itself.
        resume = roots.get(RootCause.RESUME)
        began_with_resume = resume is not None and abs(resume.step - suspect.step) <= case.slack
        if not is_mimicked and not began_with_resume:
            roots[cause] = suspect
    return roots


def _accounts_for(root: RootCause, trouble: Suspect, cause: RootCause, case: Case) -> bool:
    """Tell whether the earlier cause `root` could have made the run seem to have `cause` as well."""
    suspect = case.suspects[cause]
    if trouble.is_mild or suspect.stands_alone:
        return False
    return cause in RULES[root].mimics and _was_going_on(trouble, suspect.step, case.slack)


def _earliest_first(case: Case) -> list[RootCause]:
    """Order the suspected causes by their first steps. Those that began together keep `RootCause`'s order."""

    def compare_onsets(one: RootCause, other: RootCause) -> int:
        steps_later = case.suspects[one].step - case.suspects[other].step
        return steps_later if abs(steps_later) > case.slack else 0

    return sorted((cause for cause in RootCause if cause in case.suspects), key=cmp_to_key(compare_onsets))


def _was_going_on(suspect: Suspect, step: int, slack: int) -> bool:
    return suspect.until_step is None or step <= suspect.until_step + slack


def diagnosis_of(
    cause: RootCause, suspect: Suspect, case: Case, findings: Sequence[Finding], unsound_from: int | None
) -> Diagnosis:
    """Make a diagnosis of a root cause. It takes those of `findings` that it explains."""
    run = case.run
    explained = tuple(finding for finding in findings if _explains(cause, suspect, finding))
    evidence = [sentence for sentence in suspect.evidence if sentence]
    relevant_warnings = RULES[cause].warning
    warning = case.warning_about(relevant_warnings) if relevant_warnings else None
    if warning:
        evidence.append(f"The console {warning_text(warning)}")
    advice = in_own_words(suspect.advice, run)
    if suspect.spoils_checkpoints:
        advice += f" {resume_text(run, unsound_from or 0)}"
    return Diagnosis(
        cause=cause,
        severity=max([Severity.WARNING, *(finding.severity for finding in explained)]),
        certainty=suspect.certainty,
        step=suspect.step,
        message=suspect.message,
        evidence=tuple(evidence),
        advice=advice,
        is_from_the_start=suspect.step <= case.first_step,
        findings=explained,
        metrics=tuple(dict.fromkeys(metric for metric in suspect.metrics if metric in run.metrics)),
        pattern=suspect.pattern,
    )


def _explains(cause: RootCause, suspect: Suspect, finding: Finding) -> bool:
    """Tell whether a finding is a symptom of a cause, and began while that cause was at work."""
    if finding.kind is suspect.rests_on:
        return True
    if suspect.is_mild or finding.kind not in RULES[cause].symptoms:
        return False
    margin = max(_ONSET_ERROR_STEPS, tenth(suspect.step))
    began_too_early = finding.kind not in _UNDATED_KINDS and finding.start_step < suspect.step - margin
    return not began_too_early and _was_going_on(suspect, finding.start_step, margin)
