"""All that the checks and the diagnoses say about a run."""

from collections.abc import Collection, Mapping
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from grpotop.model.diagnosis import Diagnosis, RootCause
from grpotop.model.finding import Finding, Kind, Severity

MUTED = "muted in config.toml"
"""The reason that is given for skipping a check which the user has turned off."""

Concern = Diagnosis | Finding
"""Something to tell the user. Both kinds have a `name`, a `title`, a `severity` and a `message`."""
Muted = Collection[Kind | RootCause]
"""What the user has named under `mute`."""


class Health(Struct, frozen=True, dict=True):
    """The outcome of all the checks on one run."""

    findings: tuple[Finding, ...] = ()
    """Every symptom, the most important first."""
    diagnoses: tuple[Diagnosis, ...] = ()
    """The causes that could be named, the most important first."""
    passed: tuple[Kind, ...] = ()
    """The checks that ran and found nothing."""
    skipped: Mapping[Kind, str] = field(default_factory=dict)
    """The checks that could not run, and why."""
    errors: Mapping[Kind | RootCause, str] = field(default_factory=dict)
    """The checks and the rules that raised an exception, which is a bug in grpotop."""
    normal: tuple[str, ...] = ()
    """Explanations of things in this run that look wrong but are harmless."""
    unassessed: str | None = "it has not been checked yet"
    """Why having no findings does not show this run to be healthy. None if the run could be assessed."""
    unsound_from: int | None = None
    """The step from which a collapse, a NaN or a hack has spoilt the run's checkpoints."""

    @property
    def is_checked(self) -> bool:
        return bool(self.passed or self.skipped or self.errors)

    @cached_property
    def concerns(self) -> tuple[Concern, ...]:
        """List the diagnoses and the findings that none of them explains, the most severe first.

        One mistake therefore counts once, however many symptoms it has. A finding that is part of another
        one stays just after it.
        """
        explained = {finding for diagnosis in self.diagnoses for finding in diagnosis.findings}
        families: list[list[Concern]] = [[diagnosis] for diagnosis in self.diagnoses]
        lead = None
        for finding in self.findings:
            if not finding.part_of:
                lead = finding
            if finding in explained:
                continue
            if finding.part_of and lead not in explained and families:
                families[-1].append(finding)
            else:
                families.append([replace(finding, part_of=None) if finding.part_of else finding])
        families.sort(key=lambda family: -family[0].severity)
        return tuple(concern for family in families for concern in family)

    @cached_property
    def alarms(self) -> tuple[Concern, ...]:
        """List the concerns that are more than notes."""
        return tuple(concern for concern in self.concerns if concern.severity > Severity.NOTE)
