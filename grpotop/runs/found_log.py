"""One log, with the file in which it was found."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from grpotop.formats.base import Home, Log
from grpotop.formats.homes import is_console_copy
from grpotop.formats.reading import Reading
from grpotop.formats.rows import EARLIEST_TIMESTAMP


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
        logged_at = float(self.log.rows.values[0]) if len(self.log.rows) else 0.0
        return logged_at if logged_at > EARLIEST_TIMESTAMP else self.reading.modified_at

    @property
    def updated_at(self) -> float | None:
        return self.reading.updated_at(self.log)

    @property
    def is_undated_console(self) -> bool:
        """Whether it is a console whose last step only the file's time can date."""
        return self.log.format.is_console and self.reading.is_dated_by_its_file(self.log)

    @property
    def step(self) -> int | None:
        """The furthest that its rows or its bar show."""
        steps = (self.log.last_step, self.log.bar.step if self.log.bar else None)
        return max((step for step in steps if step is not None), default=None)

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
        log, rows = self.log, len(self.log.rows)
        size = rows if log.format.is_checkpoint else round(6 * math.log2(rows + 1))
        first_values = tuple(series.values[:1].tobytes() for series in list(log.metrics.values())[:8])
        return hash(
            (
                self.key,
                log.format,
                size,
                log.restarts,
                log.steps_inferred,
                self.named_folder,
                log.ending and log.ending.of_training,
                bool(log.bar),
                first_values,
            )
        )
