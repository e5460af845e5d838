"""One log, with the file in which it was found."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from grpotop.formats.console import is_console_copy
from grpotop.interpret.launches import first_training_step
from grpotop.model.log import Home, Log
from grpotop.model.reading import Reading
from grpotop.parsing import EARLIEST_TIMESTAMP

# A log's fingerprint changes this many times as its length doubles. Both are our own choice.
_FINGERPRINTS_A_DOUBLING = 6
_FINGERPRINTED_METRICS = 8


@dataclass(frozen=True, eq=False)
class FoundLog:
    source: Path
    """The file, or for checkpoints the folder, which stays the same from save to save."""
    reading: Reading
    index: int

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
        """The time of day of its first row, or else its file's time."""
        rows = self.log.rows
        if len(rows) and rows.values[0] > EARLIEST_TIMESTAMP:
            return float(rows.values[0])
        return self.reading.modified_at

    @property
    def updated_at(self) -> float | None:
        return self.reading.updated_at(self.log)

    @property
    def is_undated_console(self) -> bool:
        """Whether it is a console whose last step only the file's time can date."""
        return self.log.format.is_console and self.reading.is_dated_by_its_file(self.log)

    @property
    def step(self) -> int | None:
        return self.log.furthest_step

    @cached_property
    def first_step(self) -> int | None:
        return first_training_step(self.log)

    @property
    def named_folder(self) -> Path | None:
        """The output folder that its settings name."""
        return self.reading.output_folders[self.index]

    @property
    def is_console_copy(self) -> bool:
        return self.log.format.is_console and is_console_copy(self.path)

    @cached_property
    def home(self) -> Home:
        return self.log.format.home_of(self.path, self.log)

    @cached_property
    def fingerprint(self) -> int:
        """A hash of all that grouping can depend on. It changes ever more rarely as the log grows."""
        log = self.log
        size = len(log.rows)
        if not log.format.is_checkpoint:
            size = round(_FINGERPRINTS_A_DOUBLING * math.log2(size + 1))
        first_series = islice(log.metrics.values(), _FINGERPRINTED_METRICS)
        first_values = tuple(series.values[:1].tobytes() for series in first_series)
        shows_a_trainer = log.ending and log.ending.of_training
        return hash(
            (
                self.key,
                log.format,
                size,
                log.restarts,
                log.steps_inferred,
                self.named_folder,
                shows_a_trainer,
                bool(log.bar),
                first_values,
            )
        )
