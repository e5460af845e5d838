"""Jupyter notebooks: the table that Hugging Face's trainer draws, and what cells print. Never their code."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace

from grpotop.formats.base import Bar, Log
from grpotop.formats.batch import Row
from grpotop.formats.console.reader import ConsoleReader
from grpotop.formats.document import DocumentReader
from grpotop.formats.rows import RowRecorder, clock_seconds
from grpotop.interpret.vocabulary import names_a_reward, names_an_update
from grpotop.trainers.hugging_face import EVAL_PREFIX, LOSS, from_notebook

_PROGRESS = re.compile(r"""<progress value=['"](\d{1,12})['"] max=['"](\d{1,12})['"]""")
_TIME_LEFT = re.compile(r"\[ *\d+/\d+ [\d:]+ (?:<|&lt;) ([\d:]+)")
_MID_EPOCH = re.compile(r"Epoch \d+\.\d+/")
_LABEL_CHARACTERS = 1000
_CELL = re.compile(r"<t[hd]>([^<]*)<")


class NotebookReader(DocumentReader):
    def logs_in(self, document: Row) -> tuple[Log, ...]:
        """The last training. One with a reward comes before one without, such as a supervised warm-up."""
        trainings = [log for cell in _objects(document.get("cells")) if (log := self._training_in(cell))]
        if not trainings:
            return ()
        log = max(reversed(trainings), key=_worth)
        if (amount := sum(_worth(other) == _worth(log) for other in trainings)) > 1:
            log = replace(
                log, problems=(*log.problems, f"it holds {amount} trainings, and the last is shown")
            )
        return (log,)

    def _training_in(self, cell: Row) -> Log | None:
        outputs = _objects(cell.get("outputs"))
        printed = "".join(_text(output.get("text")) for output in outputs)
        logs = [self._printed_log(printed), *self._table_logs(outputs)]
        return max((log for log in reversed(logs) if log.metrics), key=_worth, default=None)

    def _printed_log(self, text: str) -> Log:
        reader = ConsoleReader()
        reader.format = self.format
        reader.feed(text.encode(errors="replace") + b"\n")
        reader.finish(b"")
        return replace(reader.snapshot(), last_words=())

    def _table_logs(self, outputs: list[Row]) -> Iterator[Log]:
        for data in _objects([output.get("data") for output in outputs]):
            page = _text(data.get("text/html"))
            if (progress := _PROGRESS.search(page)) and "<table" in page:
                yield self._table_log(page, _true_bar(page, drawn=int(progress[1]), total=int(progress[2])))

    def _table_log(self, page: str, bar: Bar) -> Log:
        lines = [[html.unescape(cell) for cell in _CELL.findall(line)] for line in page.split("</tr>")]
        headings, rows = _names(lines[0]), [cells for cells in lines[1:] if cells]
        recorder = RowRecorder()
        recorder.format = self.format
        recorder.steps_inferred = "Step" not in headings  # It then has a row an epoch.
        for number, cells in enumerate(rows, 1):
            step = bar.step * number // len(rows) if recorder.steps_inferred else None
            recorder.skipped += recorder.add(dict(zip(headings, cells, strict=False)), step) is None
        recorder.flush()
        log = recorder.snapshot()
        return replace(log, bar=replace(bar, step=max(bar.step, log.last_step or 0)))


def _true_bar(page: str, drawn: int, total: int) -> Bar:
    """Correct the trainer's bar, which shows the step under way and rounds its rate to 0.01 a second.

    It is therefore full one step early. Only when training ends does it drop the epoch's decimals.
    """
    label = page[:_LABEL_CHARACTERS]
    has_ended = drawn >= total and not _MID_EPOCH.search(label)
    time_left = _TIME_LEFT.search(label)
    seconds_left = clock_seconds(time_left[1]) if time_left else 0
    seconds_per_step = seconds_left / (total - drawn) if seconds_left > 0 and drawn < total else None
    return Bar(drawn if has_ended else max(0, drawn - 1), total, seconds_per_step)


def _names(headings: list[str]) -> list[str]:
    """An evaluation's columns follow its loss, and are the metrics' names in title case."""
    names = list(map(from_notebook, headings))
    start = names.index(EVAL_PREFIX + LOSS) if EVAL_PREFIX + LOSS in names else len(names)
    return [
        EVAL_PREFIX + name.lower().replace(" ", "_") if index > start and name[:1].isupper() else name
        for index, name in enumerate(names)
    ]


def _worth(log: Log) -> tuple[bool, bool, bool]:
    """Supervised training has a loss too, so the one with a reward is the likelier."""
    return (
        log.looks_like_training,
        any(map(names_a_reward, log.metrics)),
        any(map(names_an_update, log.metrics)),
    )


def _objects(value: object) -> list[Row]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(value: object) -> str:
    """A notebook keeps text whole, or as a list of lines."""
    return "".join(map(str, value)) if isinstance(value, list) else str(value or "")
