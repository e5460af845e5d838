"""Gathers a run's new alarms into incidents, so that the many symptoms of one collapse make one event."""

from collections.abc import Sequence

from msgspec import Struct

from grpotop.model.diagnosis import Diagnosis
from grpotop.model.finding import Severity
from grpotop.model.health import Concern

# These limits are our own choice.

# A warning is often the first sign of something critical, so it is held back for this long.
_HOLD_SECONDS = 10
# An alarm belongs to an incident if it comes this soon after the incident's last alarm, or if the two began
# within this many steps of each other.
_SAME_INCIDENT_SECONDS = 60
_SAME_INCIDENT_STEPS = 20


class _Incident(Struct):
    first_step: int
    began_at: float
    last_alarm_at: float
    held: Concern | None = None
    """The worst alarm, while it has not been reported."""
    severity: Severity = Severity.NOTE

    def takes_in(self, alarm: Concern, now: float) -> bool:
        began_together = abs(_onset_of(alarm) - self.first_step) <= _SAME_INCIDENT_STEPS
        return began_together or now - self.last_alarm_at <= _SAME_INCIDENT_SECONDS

    def add(self, alarm: Concern, now: float) -> None:
        """Hold an alarm if it is the worst so far. A diagnosis also replaces a held symptom."""
        self.last_alarm_at = now
        explains_held = (
            self.held is not None and isinstance(alarm, Diagnosis) and alarm.severity == self.severity
        )
        if alarm.severity > self.severity or explains_held:
            self.held = alarm
            self.severity = alarm.severity


class Incidents:
    """Follows one run. An incident is reported once, and again only if it becomes critical."""

    def __init__(self) -> None:
        self._latest: _Incident | None = None

    @property
    def holds_a_warning(self) -> bool:
        return self._latest is not None and self._latest.held is not None

    def drop_held_warning(self) -> None:
        """Treat the alarms so far as old news, which only later alarms of the same steps belong to."""
        if self._latest:
            self._latest.held = None
            self._latest.last_alarm_at = 0

    def to_report(self, new_alarms: Sequence[Concern], now: float, *, is_last_chance: bool) -> list[Concern]:
        """Take in some new alarms, and return those that are due to be reported."""
        due = []
        for alarm in new_alarms:
            if self._latest is None or not self._latest.takes_in(alarm, now):
                due += self._release()
                self._latest = _Incident(_onset_of(alarm), began_at=now, last_alarm_at=now)
            self._latest.add(alarm, now)
        incident = self._latest
        if incident is None:
            return due
        if (
            is_last_chance
            or incident.severity is Severity.CRITICAL
            or now - incident.began_at >= _HOLD_SECONDS
        ):
            due += self._release()
        return due

    def _release(self) -> list[Concern]:
        if self._latest is None or self._latest.held is None:
            return []
        alarm = self._latest.held
        self._latest.held = None
        return [alarm]


def _onset_of(alarm: Concern) -> int:
    return (alarm.step or 0) if isinstance(alarm, Diagnosis) else alarm.start_step
