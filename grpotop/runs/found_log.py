"""One log, with the file in which it was found."""

import math
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec import Struct

from grpotop.formats.console import is_console_copy
from grpotop.interpret.launches import first_training_step
from grpotop.model.log import Home, Log
from grpotop.model.reading import Reading
from grpotop.parsing import EARLIEST_TIMESTAMP

# A log's fingerprint changes this many times each time its row count doubles. Our own choice.
_FINGERPRINTS_PER_DOUBLING = 6
# The first values of this many metrics show whether a file has been rewritten. Our own choice.
_FINGERPRINTED_METRICS = 8


class FoundLog(Struct, frozen=True, eq=False, dict=True):
    source: Path
    """The path that is polled. For checkpoints that is their folder, while `path` changes with each save."""
    reading: Reading
    index: int
    """The log's position in `reading.logs`, since one file can hold several runs."""

    @property
    def log(self) -> Log:
        return self.reading.logs[self.index]

    @property
    def path(self) -> Path:
        return self.reading.path

    @property
    def key(self) -> tuple[Path, int]:
        return self.source, self.index

    @property
    def started_at(self) -> float:
        """The timestamp of the log's first row, or the file's modification time if its rows have none."""
        rows = self.log.rows
        if len(rows) and rows.values[0] > EARLIEST_TIMESTAMP:
            return float(rows.values[0])
        return self.reading.modified_at

    @property
    def updated_at(self) -> float | None:
        return self.reading.updated_at(self.log)

    @property
    def is_undated_console(self) -> bool:
        """Whether this is a console whose last step can be dated only by the file's modification time."""
        return self.log.format.is_console and self.reading.is_dated_by_its_file(self.log)

    @property
    def hides_time_of_step(self) -> bool:
        """Whether this console has printed so much since its last step that its own time says little."""
        return self.is_undated_console and self.reading.has_untimed_chatter

    @property
    def step(self) -> int | None:
        return self.log.furthest_step

    @cached_property
    def first_step(self) -> int | None:
        return first_training_step(self.log)

    @property
    def named_folder(self) -> Path | None:
        """The output folder that the log's settings name, if that folder exists."""
        return self.reading.output_folders[self.index]

    @cached_property
    def is_console_copy(self) -> bool:
        return self.log.format.is_console and is_console_copy(self.path)

    def has_same_contents(self, other: "FoundLog") -> bool:
        """Tell whether two readings of a file gave this very log, with the file in the same condition."""
        return (
            self.log is other.log
            and self.named_folder == other.named_folder
            and self.reading.loaded == other.reading.loaded
            and self.reading.trouble == other.reading.trouble
        )

    @cached_property
    def home(self) -> Home:
        return self.log.format.home_of(self.path, self.log)

    @cached_property
    def fingerprint(self) -> int:
        """A hash of the facts that grouping depends on. While it is unchanged, regrouping is not needed.

        The row count goes in on a logarithmic scale, so a growing log causes regrouping ever more rarely.
        """
        log = self.log
        size = len(log.rows)
        if not log.format.is_checkpoint:
            size = round(_FINGERPRINTS_PER_DOUBLING * math.log2(size + 1))
        first_series = islice(log.metrics.values(), _FINGERPRINTED_METRICS)
        first_values = tuple(series.values[:1].tobytes() for series in first_series)
        has_training_ending = log.ending and log.ending.of_training
        return hash(
            (
                self.key,
                log.format,
                size,
                log.restarts,
                log.steps_inferred,
                self.named_folder,
                has_training_ending,
                bool(log.bar),
                first_values,
            )
        )
