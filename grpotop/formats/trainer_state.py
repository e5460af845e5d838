"""Hugging Face's `trainer_state.json`.

The file is rewritten at each checkpoint, but its `log_history` list only grows. So that list is read
incrementally, from its opening bracket, and the fields before and after it are parsed separately.
"""

import re
from pathlib import Path

from msgspec.structs import replace

from grpotop.formats.base import Reader
from grpotop.formats.json_list import CUT_SHORT, whole_rows
from grpotop.interpret.log_builder import LogBuilder, with_problem
from grpotop.model.log import Bar, Format, Home, Log
from grpotop.parsing import Row, as_step, parse_json
from grpotop.trainers.record import Names
from grpotop.trainers.settings import STEP_LIMIT, listed_settings

STATE_NAME = "trainer_state.json"
ARGUMENTS_NAME = "training_args.bin"
HISTORY = "log_history"
CHECKPOINT_FOLDER = re.compile(r"checkpoint-\d+|last-checkpoint")

_HISTORY_OPENING = re.compile(rb'"log_history"\s*:\s*\[')
_POSSIBLE_HISTORY_END = re.compile(rb"\](?=\s*[,}])")
_MOST_ENDS_TRIED = 64


def _home(path: Path, log: Log) -> Home:
    """Return the trainer's output folder as the home. A renamed copy outside a checkpoint is its own home."""
    if CHECKPOINT_FOLDER.fullmatch(path.parent.name):
        return Home(path.parent.parent, is_output_folder=True)
    if path.name == STATE_NAME:
        return Home(path.parent, is_output_folder=True)
    return Home(path)


class TrainerStateReader(Reader):
    format = Format(
        "trainer state", file_names=r".*state.*\.json", precision=8, home_of=_home, is_checkpoint=True
    )
    interpreter: LogBuilder

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        self.interpreter = LogBuilder(self.format, extra_settings, record_word="row", lenient=False)
        self._is_complete = False
        self._global_step: int | None = None

    @staticmethod
    def recognises(head: bytes) -> bool:
        return history_start(head) is not None

    def begin(self, head: bytes, end: bytes) -> int:
        """Read the settings from the fields around the history, and return the offset of the first row."""
        start = history_start(head)
        fields_after = closing_fields(end)
        self._is_complete = fields_after is not None
        if start is None:
            return 0
        # While the file is half rewritten, keep the settings from its last complete version.
        if self._is_complete or not self.has_rows:
            fields = (_opening_fields(head[:start]) or {}) | (fields_after or {})
            self.interpreter.settings = listed_settings(fields, self.interpreter.extra_settings)
            self._global_step = as_step(fields.get("global_step"))
        return start

    @property
    def is_whole(self) -> bool:
        return self._is_complete

    def feed(self, data: bytes) -> int:
        parsed = whole_rows(data)
        rows = [row for row in parsed.rows if isinstance(row, dict)]
        self.interpreter.skipped += len(parsed.rows) - len(rows)
        self.interpreter.add_all(rows)
        return parsed.size

    def logs(self) -> tuple[Log, ...]:
        log = self.interpreter.log()
        if not self._is_complete:
            return (with_problem(log, CUT_SHORT),)
        if self._global_step is None:
            return (log,)
        # With `logging_steps` above 1, a checkpoint can be ahead of its last row.
        step_limit = as_step(log.settings.get(STEP_LIMIT)) or 0
        return (replace(log, bar=Bar(self._global_step, step_limit, None)),)


def history_start(head: bytes) -> int | None:
    """Return the offset of the first row of `log_history`, or None if `head` is not a trainer state."""
    opening = _HISTORY_OPENING.search(head)
    if not opening or _opening_fields(head[: opening.end()]) is None:
        return None
    return opening.end()


def closing_fields(end: bytes) -> Row | None:
    """Parse the fields after the history, from the last bytes of a file. Return None if it is cut short."""
    for bracket in list(_POSSIBLE_HISTORY_END.finditer(end))[-_MOST_ENDS_TRIED:]:
        if end[: bracket.start()].rstrip().endswith((b"}", b"[")):
            # The text after the history looks like `, "max_steps": 500}`. A dummy field makes it valid JSON.
            fields = parse_json(b'{"":0' + end[bracket.end() :])
            if isinstance(fields, dict):
                return fields
    return None


def _opening_fields(opening: bytes) -> Row | None:
    """Parse the fields before the history, by closing the list and the object that `opening` leaves open."""
    fields = parse_json(opening.decode("utf-8-sig", "replace") + "]}")
    return fields if isinstance(fields, dict) else None
