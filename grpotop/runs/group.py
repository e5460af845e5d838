"""The logs of one training job."""

from dataclasses import dataclass, field

from grpotop.model.log import Format, Home
from grpotop.runs.found_log import FoundLog


@dataclass(eq=False)
class Group:
    home: Home
    logs: list[FoundLog] = field(default_factory=list)
    joined: "Group | None" = None
    """The group that has taken its logs."""

    @property
    def current(self) -> "Group":
        """The group that holds its logs now."""
        return self.joined.current if self.joined else self

    @property
    def formats(self) -> set[Format]:
        """The formats of its logs that have rows. A job mostly has one writer of each."""
        return {found.log.format for found in self.logs if found.log.metrics and not found.is_console_copy}

    @property
    def has_rows(self) -> bool:
        return any(found.log.metrics for found in self.logs)

    @property
    def has_dumps(self) -> bool:
        return any(found.log.format.holds_only_samples for found in self.logs)

    @property
    def is_console(self) -> bool:
        return all(found.log.format.is_console for found in self.logs)

    @property
    def is_console_without_rows(self) -> bool:
        return bool(self.logs) and self.is_console and not self.formats

    @property
    def home_is_a_file(self) -> bool:
        return any(found.path == self.home.path for found in self.logs)

    @property
    def updated_at(self) -> float:
        return max((found.updated_at or 0 for found in self.logs), default=0)

    @property
    def rank(self) -> tuple[bool, bool, bool]:
        """Of two groups that join, the higher keeps its home."""
        return self.home.is_output_folder, not self.is_console, bool(self.formats)

    def absorb(self, other: "Group") -> None:
        """Take all the logs of another group."""
        if other is self:
            return
        self.logs += other.logs
        other.logs = []
        other.joined = self
