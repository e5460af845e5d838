"""JSON Lines: one object a line, as trainers and home-made callbacks write it."""

import math
import re
from itertools import islice

from grpotop.formats.batch import Row, as_number
from grpotop.formats.free_rows import FreeRowsReader
from grpotop.formats.layout import layout_of
from grpotop.formats.rows import BOM, STEP_KEYS, as_step, parse_json
from grpotop.interpret.vocabulary import names_a_reward
from grpotop.samples.reading.rows import holds_samples
from grpotop.trainers import listed
from grpotop.trainers.hugging_face import HISTORY, LOSS, TELLTALE_METRICS

_WRAPPERS = listed(lambda trainer: trainer.row_wrapper)
_DONE_FRACTIONS = listed(lambda trainer: trainer.done_fraction)
SAMPLED_ROWS = 300
"""From the start of a file, to judge its layout."""


def first_objects(head: bytes) -> list[Row]:
    """The objects on the first lines of a file, if they make it JSON Lines."""
    lines = [line for line in head.removeprefix(BOM).splitlines()[:SAMPLED_ROWS] if line.strip()]
    objects = [row for line in lines if b'"' in line and isinstance(row := parse_json(line), dict)]
    # A console log may open with a line of settings, and a log of JSON may have many bad lines.
    opens_with_row = bool(objects) and lines[0].lstrip().startswith(b'{"') and holds_metrics(objects[0])
    return objects if opens_with_row or 2 * len(objects) >= len(lines) else []


def is_log(objects: list[Row]) -> bool:
    if any(map(holds_metrics, objects)):
        return True
    if not objects or any(map(holds_samples, objects)):
        return False
    has_reward = any(names_a_reward(key) and as_number(cell) is not None for key, cell in objects[-1].items())
    return has_reward or not layout_of(objects).counts_rows


def holds_metrics(row: Row) -> bool:
    has_step = any(as_step(row[key]) is not None for key in STEP_KEYS if key in row)
    has_telltale = any(as_number(row[key]) is not None for key in TELLTALE_METRICS.intersection(row))
    return "grpotop" in row or ((has_step or has_telltale) and not holds_samples(row))


class JsonLinesReader(FreeRowsReader):
    def __init__(self, first_rows: list[Row]) -> None:
        super().__init__(layout_of([_unwrapped(row) for row in first_rows if HISTORY not in row]))
        self._awaits_first_row = False

    def feed(self, data: bytes) -> int:
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        for line in data[:end].removeprefix(BOM).splitlines():
            if line and not line.isspace():
                row = parse_json(line)
                if not isinstance(row, dict):
                    self.skipped += 1
                    row = _row_after_partial_line(line)
                # A log may end with its whole history again, even after a failure.
                if row and HISTORY not in row:
                    self._take_line(_unwrapped(row))
        self.flush()
        return end

    def finish(self, tail: bytes) -> int:
        return self.feed(tail + b"\n") - 1 if isinstance(parse_json(tail.removeprefix(BOM)), dict) else 0

    def _take_line(self, row: Row) -> None:
        if "grpotop" in row:  # Our callback opens each launch with a header.
            self._awaits_first_row = True
        elif self._awaits_first_row and LOSS in row and (step := as_step(row.get("step"))) is not None:
            self._awaits_first_row = False
            self.run.relaunch(step)
        self.take_or_count(row)
        for name in _DONE_FRACTIONS:
            if name in row:
                self.run.finished = row[name] == 1


def _unwrapped(row: Row) -> Row:
    """The trainer that wraps its metrics writes them with orjson, which turns NaN into null."""
    for wrapper in _WRAPPERS:
        if isinstance(wrapped := row.get(wrapper), dict):
            if None in wrapped.values():
                wrapped = {
                    key: math.nan if cell is None and "/" in key else cell for key, cell in wrapped.items()
                }
            row = {**row, **wrapped}
            row.pop(wrapper)
    return row


def _row_after_partial_line(line: bytes) -> Row | None:
    """A resumed job appends its first row to whatever the killed job left of its last."""
    for match in islice(re.finditer(rb'\{\s*"', line), 64):
        row = parse_json(line[match.start() :])
        if isinstance(row, dict) and holds_metrics(row):
            return row
    return None
