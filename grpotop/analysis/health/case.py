"""What a rule for a cause is given: a run, its symptoms, and the causes that are already suspected."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from grpotop.analysis.health.check import Draft
from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import Track
from grpotop.analysis.knobs import setting_name
from grpotop.analysis.relaunches import Relaunch, relaunches
from grpotop.formatting import number
from grpotop.interpret.trainer import run_setting, trainer_of
from grpotop.interpret.vocabulary import possible_task_scores
from grpotop.model.audit import Audit
from grpotop.model.diagnosis import RootCause
from grpotop.model.finding import Kind, Severity
from grpotop.model.run import ConsoleWarning
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import names_of

if TYPE_CHECKING:
    from grpotop.analysis.health.rule import Suspect

# Two things began together if they began within this many steps, or within one row of the log. It is our own
# choice.
_SIMULTANEOUS_STEPS = 2


class Case:
    """One run whose symptoms are known, and whose causes are sought."""

    def __init__(self, evidence: Evidence, drafts: Mapping[Kind, Sequence[Draft]]) -> None:
        self.evidence = evidence
        self.run = evidence.run
        self.suspects: dict[RootCause, Suspect] = {}
        """What the rules that have already run suspect."""
        self._drafts = drafts

    # Symptoms.

    def symptom(self, kind: Kind) -> Draft | None:
        """Return the earliest finding of a kind, even if it is only a note."""
        return min(self._drafts.get(kind, ()), key=lambda draft: draft.start_step, default=None)

    def alarm(self, *kinds: Kind) -> Draft | None:
        """Return the earliest finding of any of some kinds that is more than a note."""
        drafts = [draft for kind in kinds for draft in self._drafts.get(kind, ())]
        alarms = [draft for draft in drafts if draft.severity > Severity.NOTE]
        return min(alarms, key=lambda draft: draft.start_step, default=None)

    # Time.

    @property
    def first_step(self) -> int:
        """The step of the first training row."""
        reward = self.track(Role.REWARD)
        return reward.step(0) if reward else self.run.extent[0]

    @property
    def last_step(self) -> int:
        return self.run.extent[1]

    @property
    def slack(self) -> int:
        """How many steps apart two things may be, and still count as having begun together."""
        reward = self.track(Role.REWARD)
        return max(_SIMULTANEOUS_STEPS, round(reward.logging_interval) if reward else 0)

    def is_from_the_start(self, step: int) -> bool:
        return step <= self.first_step + _SIMULTANEOUS_STEPS

    @cached_property
    def relaunches(self) -> list[Relaunch]:
        return relaunches(self.run)

    # Metrics and samples.

    def track(self, role: Role) -> Track | None:
        return self.evidence.optional(role)

    def metrics(self, *roles: Role) -> tuple[str, ...]:
        """Name the metrics that have some roles, leaving out those that the run does not log."""
        names = self.run.roles.names
        return tuple(names[role] for role in roles if role in names)

    @cached_property
    def components(self) -> dict[str, Track]:
        """The reward components that have given any score, by name."""
        tracks = {name: self.evidence.track(metric) for name, metric in self.run.roles.components.items()}
        return {name: track for name, track in tracks.items() if len(track)}

    @cached_property
    def task_name(self) -> str | None:
        """The component that scores the task itself, if the names show which and it applies to most steps."""
        names = possible_task_scores(tuple(self.components))
        if len(names) != 1 or 2 * len(self.components[names[0]]) < len(self.run.series(Role.REWARD)):
            return None
        return names[0]

    @property
    def task_score(self) -> Track | None:
        """The component that scores the task, or the total reward if the run logs no components."""
        if self.task_name:
            return self.components[self.task_name]
        return None if self.components else self.track(Role.REWARD)

    @property
    def audit(self) -> Audit:
        return self.run.samples.audit if self.run.samples else Audit()

    # Settings and the console.

    def setting(self, knob: Knob) -> float | None:
        """Return a knob's value in the latest launch, if it is known and is a number."""
        value = run_setting(self.run, knob)
        return float(value) if isinstance(value, int | float) else None

    def setting_text(self, knob: Knob) -> str:
        """Quote a knob that has a known value, as in "temperature is 0.05"."""
        return f"{setting_name(self.run, knob)} is {number(self.setting(knob) or 0)}"

    def set_since(self, knob: Knob) -> int:
        """Return the first step at which a knob had its present value."""
        names = set(names_of(knob, trainer_of(self.run)))
        steps = [relaunch.step for relaunch in self.relaunches if names & relaunch.changes.keys()]
        return max(steps, default=self.first_step)

    def step_of(self, warning: ConsoleWarning) -> int:
        """Return the last step that the console had shown when it first gave a warning."""
        for console in self.run.consoles:
            earlier = console.step_offsets[console.step_offsets.values <= warning.offset]
            if console.path == warning.path and len(earlier):
                return earlier.last_step
        return self.first_step

    def warning_about(self, pattern: re.Pattern[str]) -> ConsoleWarning | None:
        """Return the most frequent console warning that matches a pattern. Deprecations never count."""
        for warning in self.run.warnings:
            if pattern.search(warning.text) and "deprecat" not in warning.text.lower():
                return warning
        return None
