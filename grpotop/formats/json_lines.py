"""JSON Lines: one object a line, as trainers and home-made callbacks write it."""

import re
from functools import lru_cache
from itertools import islice
from pathlib import Path

from grpotop.callback import LOG_NAME
from grpotop.formats.base import Reader
from grpotop.formats.trainer_state import HISTORY
from grpotop.interpret.is_a_run import CALLBACK_HEADER_KEY, are_rows_of_a_log, holds_metrics
from grpotop.interpret.row_sorter import RowSorter
from grpotop.interpret.schema import FIRST_ROWS
from grpotop.model.log import Format, Home, Log, own_file
from grpotop.parsing import BOM, Row, parse_json
from grpotop.trainers.recognition import METRICS_FILES
from grpotop.trainers.record import Names

_OBJECT_OPENING = re.compile(rb'\{\s*"')
_MOST_OPENINGS_TRIED = 64


def _home(path: Path, log: Log) -> Home:
    """Return the folder as the home of a trainer's standard metrics file, and otherwise the file itself."""
    if path.name in (LOG_NAME, *METRICS_FILES) and not log.name:
        return Home(path.parent, is_output_folder=True)
    return own_file(path, log)


class JsonLinesReader(Reader):
    format = Format("JSON Lines", file_names=r".*\.jsonl", precision=5, home_of=_home)
    head_decides_schema = True
    interpreter: RowSorter

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        first_rows = [row for row in first_objects(head) if HISTORY not in row]
        self.interpreter = RowSorter(self.format, first_rows, extra_settings)

    @staticmethod
    def recognises(head: bytes) -> bool:
        return are_rows_of_a_log(first_objects(head))

    def feed(self, data: bytes) -> int:
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        for line in data[:end].removeprefix(BOM).splitlines():
            if line and not line.isspace():
                self._read_line(line)
        return end

    def finish(self, tail: bytes) -> int:
        if not isinstance(parse_json(tail.removeprefix(BOM)), dict):
            return 0
        self.feed(tail + b"\n")
        return len(tail)

    def _read_line(self, line: bytes) -> None:
        """Parse one line and add its row.

        A damaged line is counted, and any intact row at its end is kept.
        """
        row = parse_json(line)
        if not isinstance(row, dict):
            self.interpreter.skipped += 1
            row = _row_after_partial_line(line)
        # Some scripts end the log with a line that repeats the entire history, even after a failure.
        if not row or HISTORY in row:
            return
        if CALLBACK_HEADER_KEY in row:
            self.interpreter.announce_launch()
        self.interpreter.add_object(row)


@lru_cache(maxsize=1)  # The same head is parsed to recognise the file, and again to find its schema.
def first_objects(head: bytes) -> tuple[Row, ...]:
    """Parse the objects on the first lines of a file. Return () if the file is not JSON Lines."""
    lines = [line for line in head.removeprefix(BOM).splitlines()[:FIRST_ROWS] if line.strip()]
    values = (parse_json(line) for line in lines if b'"' in line)
    objects = tuple(value for value in values if isinstance(value, dict))
    if not objects:
        return ()
    # Accept a file that starts with a row of metrics, however many bad lines follow. Otherwise at least half
    # of the lines must be objects, since a console log may also start with a line of JSON settings.
    opens_with_row = lines[0].lstrip().startswith(b'{"') and holds_metrics(objects[0])
    if opens_with_row or 2 * len(objects) >= len(lines):
        return objects
    return ()


def _row_after_partial_line(line: bytes) -> Row | None:
    """Recover the row that a resumed job appended to a killed job's partial line.

    Such a line looks like `{"step": 41, "lo{"step": 40, "loss": 0.3}`.
    """
    for opening in islice(_OBJECT_OPENING.finditer(line), _MOST_OPENINGS_TRIED):
        row = parse_json(line[opening.start() :])
        if isinstance(row, dict) and holds_metrics(row):
            return row
    return None
