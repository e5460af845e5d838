"""The logs of one training job."""

from msgspec import Struct, field

from grpotop.model.log import Format, Home
from grpotop.runs.found_log import FoundLog


class Group(Struct, eq=False):
    """The logs that are known so far to belong to one run. Grouping merges groups with `absorb`."""

    home: Home
    logs: list[FoundLog] = field(default_factory=list)
    absorbed_by: "Group | None" = None
    """The group that this one was merged into, if any. This group is then empty."""

    @property
    def current(self) -> "Group":
        """The group that now holds this group's logs: itself, or the one that it ended up merged into."""
        return self.absorbed_by.current if self.absorbed_by else self

    @property
    def formats(self) -> set[Format]:
        """The formats of the logs that have rows, without copies of a console.

        A job usually writes one log in each format, so two groups that share a format are probably two runs.
        """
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
        """A sort key that decides which of two merging groups keeps its home: the higher one does."""
        return self.home.is_output_folder, not self.is_console, bool(self.formats)

    def absorb(self, other: "Group") -> None:
        """Move all the logs of `other` into this group, and leave `other` empty."""
        if other is self:
            return
        self.logs += other.logs
        other.logs = []
        other.absorbed_by = self
