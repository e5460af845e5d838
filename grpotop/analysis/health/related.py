"""Puts findings in order of importance, and keeps together those that seem to be one fault."""

from msgspec.structs import replace

from grpotop.analysis.health.check import CHECKS
from grpotop.analysis.trend import tenth
from grpotop.model.finding import Finding

# Start steps are only estimates, so a finding's step range is widened before it is compared with another's.
# It is widened by a tenth of its start step, and by at least this many steps. It is our own choice.
_MIN_SLACK_STEPS = 10


def group_related(findings: list[Finding]) -> list[Finding]:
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
