"""The logs of one training job."""

from dataclasses import dataclass, field

from grpotop.formats.base import Format, Home
from grpotop.runs.found_log import FoundLog


@dataclass(eq=False)
class Group:
    home: Home
    logs: list[FoundLog] = field(default_factory=list)
    joined: "Group | None" = None
    """The group that has taken its logs."""

    @property
    def current(self) -> "Group":
        return self.joined.current if self.joined else self

    @property
    def formats(self) -> set[Format]:
        """Of the logs with rows. A job mostly has one writer of each."""
        return {found.log.format for found in self.logs if found.log.metrics and not found.is_console_copy}

    @property
    def is_console(self) -> bool:
        return all(found.log.format.is_console for found in self.logs)

    @property
    def updated_at(self) -> float:
        return max((found.updated_at or 0 for found in self.logs), default=0)

    @property
    def rank(self) -> tuple[bool, bool, bool]:
        """Of two groups that join, the higher keeps its home."""
        return self.home.is_output_folder, not self.is_console, bool(self.formats)
