"""Jupyter notebooks: the table that Hugging Face's trainer draws, and the text that cells print.

The cells' code is ignored.
"""

import re

from msgspec.structs import replace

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
        """Return the log of the cell that is most likely the RL run. Among equals, the last cell wins.

        For example, a training with a reward is preferred to a supervised warm-up.
        """
        trainings = list(filter(None, map(self._log_of_cell, _dicts_in(document.get("cells")))))
        if not trainings:
            return ()
        highest = max(map(likeliness, trainings))
        likeliest = [log for log in trainings if likeliness(log) == highest]
        if len(likeliest) == 1:
            return (likeliest[0],)
        return (with_problem(likeliest[-1], f"it holds {len(likeliest)} trainings, and the last is shown"),)

    def _log_of_cell(self, cell: Row) -> Log | None:
        """Return the best log among a cell's printed text and its trainer tables, or None if it has none."""
        outputs = _dicts_in(cell.get("outputs"))
        logs = [self._printed_log("".join(_joined_text(output.get("text")) for output in outputs))]
        for data in _dicts_in([output.get("data") for output in outputs]):
            page = _joined_text(data.get("text/html"))
            progress = _PROGRESS.search(page)
            if progress and "<table" in page:
                bar = _corrected_bar(page, drawn=int(progress[1]), total=int(progress[2]))
                logs.append(self._table_log(page, bar))
        latest_first = [log for log in reversed(logs) if log.metrics]
        return max(latest_first, key=likeliness, default=None)

    def _printed_log(self, text: str) -> Log:
        """Parse the text that a cell printed, as if it were a console log."""
        from grpotop.formats.console.reader import ConsoleReader  # Its patterns are slow to compile.

        data = text.encode(errors="replace") + b"\n"
        reader = ConsoleReader(data, self.extra_settings)
        reader.feed(data)
        reader.finish(b"")
        return replace(reader.logs()[0], format=self.format, last_words=())

    def _table_log(self, page: str, bar: Bar) -> Log:
        """Parse the HTML table of metrics that the trainer draws under its progress bar."""
        headings, *lines = map(_cells_of, page.split("</tr>"))
        names = _metric_names(headings)
        rows: list[Row] = [dict(zip(names, cells, strict=False)) for cells in lines if cells]
        builder = LogBuilder(self.format)
        # A table with no Step column has a row for each epoch. Those are spread evenly up to the bar's step.
        builder.steps_inferred = "Step" not in names
        for number, row in enumerate(rows, 1):
            inferred_step = bar.step * number // len(rows) if builder.steps_inferred else None
            if builder.add(row, inferred_step) is None:
                builder.skipped += 1
        log = builder.log()
        return replace(log, bar=replace(bar, step=max(bar.step, log.last_step or 0)))


def _corrected_bar(page: str, drawn: int, total: int) -> Bar:
    """Convert the bar that the trainer draws in a notebook to the number of completed steps.

    The drawn bar shows the step in progress, so it is full one step early. Training has ended only once the
    label's epoch has no decimals. The speed is derived from the time left, because the label's rate is
    rounded to 0.01 steps a second.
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
    """Convert the table's headings back to metric names.

    The headings after the validation loss are evaluation metrics in title case: `Reward` is `eval_reward`.
    """
    names: list[str] = []
    for heading in headings:
        name = from_table_heading(heading)
        if EVAL_PREFIX + LOSS in names and name[:1].isupper():
            name = EVAL_PREFIX + name.lower().replace(" ", "_")
        names.append(name)
    return names


def _dicts_in(value: object) -> list[Row]:
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def _joined_text(value: object) -> str:
    """Return a notebook's text field, which is stored either as a string or as a list of lines."""
    if isinstance(value, list):
        return "".join(map(str, value))
    return str(value or "")
