"""Jupyter notebooks: the table that Hugging Face's trainer draws, and what cells print. Never their code."""

import re
from dataclasses import replace

from grpotop.formats.base import DocumentReader, is_one_json_object
from grpotop.interpret.documents import likeliness
from grpotop.interpret.log_builder import LogBuilder, with_problem
from grpotop.interpret.vocabulary import EVAL_PREFIX, LOSS, from_table_heading
from grpotop.model.log import Bar, Format, Log
from grpotop.parsing import Row, clock_seconds

_NOTEBOOK_FIELD = re.compile(rb'"(?:nbformat"\s*:\s*\d|cells"\s*:\s*\[\s*\{)')
_PROGRESS = re.compile(r"""<progress value=['"](\d{1,12})['"] max=['"](\d{1,12})['"]""")
_TIME_LEFT = re.compile(r"\[ *\d+/\d+ [\d:]+ (?:<|&lt;) ([\d:]+)")
_MID_EPOCH = re.compile(r"Epoch \d+\.\d+/")
_TABLE_CELL = re.compile(r"<t[hd]>([^<]*)<")
_LABEL_CHARACTERS = 1000  # The bar and its label come before the table.


class NotebookReader(DocumentReader):
    format = Format("notebook", file_names=r".*\.ipynb", precision=3, rounded=True)

    @staticmethod
    def recognises(head: bytes) -> bool:
        return is_one_json_object(head) and bool(_NOTEBOOK_FIELD.search(head))

    def logs_in(self, document: Row) -> tuple[Log, ...]:
        """Return the last training. One with a reward comes before one without, such as a warm-up."""
        trainings = list(filter(None, map(self._training_in, _objects(document.get("cells")))))
        if not trainings:
            return ()
        highest = max(map(likeliness, trainings))
        likeliest = [log for log in trainings if likeliness(log) == highest]
        if len(likeliest) == 1:
            return (likeliest[0],)
        return (with_problem(likeliest[-1], f"it holds {len(likeliest)} trainings, and the last is shown"),)

    def _training_in(self, cell: Row) -> Log | None:
        outputs = _objects(cell.get("outputs"))
        logs = [self._printed_log("".join(_text(output.get("text")) for output in outputs))]
        for data in _objects([output.get("data") for output in outputs]):
            page = _text(data.get("text/html"))
            progress = _PROGRESS.search(page)
            if progress and "<table" in page:
                logs.append(
                    self._table_log(page, _true_bar(page, drawn=int(progress[1]), total=int(progress[2])))
                )
        return max((log for log in reversed(logs) if log.metrics), key=likeliness, default=None)

    def _printed_log(self, text: str) -> Log:
        from grpotop.formats.console.reader import ConsoleReader  # Its patterns are slow to compile.

        data = text.encode(errors="replace") + b"\n"
        reader = ConsoleReader(data, self.extra_settings)
        reader.feed(data)
        reader.finish(b"")
        return replace(reader.logs()[0], format=self.format, last_words=())

    def _table_log(self, page: str, bar: Bar) -> Log:
        headings, *lines = map(_cells_of, page.split("</tr>"))
        names = _metric_names(headings)
        rows: list[Row] = [dict(zip(names, cells, strict=False)) for cells in lines if cells]
        builder = LogBuilder(self.format)
        builder.steps_inferred = "Step" not in names  # It then has a row for each epoch.
        for number, row in enumerate(rows, 1):
            inferred_step = bar.step * number // len(rows) if builder.steps_inferred else None
            if builder.add(row, inferred_step) is None:
                builder.skipped += 1
        log = builder.log()
        return replace(log, bar=replace(bar, step=max(bar.step, log.last_step or 0)))


def _true_bar(page: str, drawn: int, total: int) -> Bar:
    """Correct the trainer's bar, which shows the step under way and rounds its rate to 0.01 a second.

    It is therefore full one step early. Only when training ends does it drop the epoch's decimals.
    """
    label = page[:_LABEL_CHARACTERS]
    if drawn >= total and not _MID_EPOCH.search(label):
        return Bar(drawn, total, None)
    seconds_per_step = None
    time_left = _TIME_LEFT.search(label)
    if time_left and drawn < total and clock_seconds(time_left[1]) > 0:
        seconds_per_step = clock_seconds(time_left[1]) / (total - drawn)
    return Bar(max(0, drawn - 1), total, seconds_per_step)


def _cells_of(table_row: str) -> list[str]:
    import html  # Its table of entities is slow to load.

    return [html.unescape(cell) for cell in _TABLE_CELL.findall(table_row)]


def _metric_names(headings: list[str]) -> list[str]:
    """Undo the table's headings. An evaluation's follow its loss, and are its metrics in title case."""
    names: list[str] = []
    for heading in headings:
        name = from_table_heading(heading)
        if EVAL_PREFIX + LOSS in names and name[:1].isupper():
            name = EVAL_PREFIX + name.lower().replace(" ", "_")
        names.append(name)
    return names


def _objects(value: object) -> list[Row]:
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def _text(value: object) -> str:
    """Join a notebook's text, which it keeps whole or as a list of lines."""
    if isinstance(value, list):
        return "".join(map(str, value))
    return str(value or "")
