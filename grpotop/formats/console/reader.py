"""Finds the lines that matter in a console log, and records their rows."""

import re
from dataclasses import replace

from grpotop.formats.base import Reader
from grpotop.formats.console import CONSOLE
from grpotop.formats.console.bars import Bars
from grpotop.formats.console.chatter import ANY_BAR, ENGINE_AT_WORK
from grpotop.formats.console.free_form import TRIGGERS, FreeForm
from grpotop.formats.console.last_words import LastWords
from grpotop.formats.console.lines import DICT_OPENINGS, BarLine, MetricsLine, Shape, parse_bar, parse_line
from grpotop.formats.console.long_dicts import DottedList, LongDict, SettingsDict
from grpotop.formats.console.progress import ProgressMarks
from grpotop.formats.console.steps import BarLife
from grpotop.formats.console.trainer_dicts import TrainerDicts
from grpotop.formats.console.triggers import Triggers
from grpotop.interpret.log_builder import LogBuilder
from grpotop.interpret.vocabulary import is_metric, is_training_metric
from grpotop.model.log import Bar, Log
from grpotop.parsing import Row
from grpotop.trainers.recognition import CONSOLE_SYNTAXES
from grpotop.trainers.record import Counts, Names
from grpotop.trainers.settings import STEP_LIMIT

_PAIRS_LABEL = "|".join(syntax.pairs_label for syntax in CONSOLE_SYNTAXES if syntax.pairs_label)
_BANNERS = Triggers(*(syntax.step_limit for syntax in CONSOLE_SYNTAXES))
_FINISHED = Triggers(*(syntax.finished for syntax in CONSOLE_SYNTAXES))
_SETTINGS = Triggers(*(syntax.settings_start for syntax in CONSOLE_SYNTAXES))
_METRICS = Triggers(r"\{'[^'\n]{1,200}': '?(?:[-\d]|n[ap]|None|inf|tensor|True|False)", _PAIRS_LABEL)
# A sampling engine draws far more bars than the trainer does, and counts tokens in them.
_BARS = Triggers(r"%\|(?![^\n]{0,300}toks/s)", r"\n {20,}(?=\n)")
_AFTER_BAR = re.compile(rb"(?:\]|\[A) *\n+\Z")
_NEXT_LINE = re.compile(f"{re.escape(DICT_OPENINGS[0])}|(?<![_/])(?:{_PAIRS_LABEL})")
_CONTEXT_BYTES = 32
_RECENT_BYTES = 8192


class ConsoleReader(LogBuilder, Reader):
    format = CONSOLE  # type: ignore[misc]

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        super().__init__(CONSOLE, extra_settings)
        self.interpreter = self
        self._context = b"\n"
        self._keeps_carriage_returns = False
        self._bars = Bars()
        self._last_keys: tuple[str, ...] = ()
        self._short_line: MetricsLine | None = None
        self._rollout: int | None = None
        self._bar_counts_steps = True
        self._last_words, self._open_line, self._last_bar = LastWords(), b"", b""
        self._progress = ProgressMarks()
        self._dicts = TrainerDicts(self, self._bars, self._progress)
        self._long: LongDict | DottedList | None = None
        self._free_form: FreeForm | None = FreeForm()  # Until a trainer's own row is seen.

    @staticmethod
    def recognises(head: bytes) -> bool:
        return True

    @property
    def has_rows(self) -> bool:
        return super().has_rows or bool(self._free_form and self._free_form.shapes.log(self.format))

    def flush(self) -> None:
        super().flush()
        if self._free_form:
            self._free_form.shapes.flush()

    def feed(self, data: bytes) -> int:
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        self._scan(data[:end])
        # A live log nearly always ends in the trainer's bar, with no line end.
        bar = parse_bar(data[end:].decode(errors="replace")) if len(data) - end < 2048 else None
        if bar and bar.step and self._bars.knows(bar.total) and data.rstrip(b" ").endswith(b"]"):
            self._progress.line_at = self._last_words.end + end
            self._take_bar(bar)
            self._context, end = data[-_CONTEXT_BYTES:], len(data)
        if any_bar := ANY_BAR.match(data, max(0, data.rfind(b"%|"))):
            self._last_bar = any_bar[1]
        if ENGINE_AT_WORK.search(data, max(0, end - _RECENT_BYTES), end):
            self._last_bar = b"%d" % (self._last_words.end + end)
        self._last_words.add(data[:end], self._progress.latest)
        self._open_line = b""
        self.flush()
        return end

    def finish(self, tail: bytes) -> int:
        whole = self._is_whole(tail.decode(errors="replace"))
        if whole:
            self._scan(tail + b"\n")
            self._last_words.add(tail, self._progress.latest)
        else:
            self._open_line = tail
        self._dicts.finish()
        self._end_free_form_if_due()
        self.flush()
        return len(tail) if whole else 0

    def log(self) -> Log:
        log = super().log()
        free_form = self._free_form.shapes.log(self.format) if self._free_form else None
        if free_form:
            log = replace(free_form, settings={**free_form.settings, **log.settings}, finished=log.finished)
        log = replace(
            log,
            last_words=self._last_words.excerpts(self._open_line),
            step_offsets=self._progress.step_offsets(),
            latest_activity=self._last_bar,
        )
        launch = self._bars.trainers
        if not launch or not launch.total:
            return log
        if free_form and log.settings.get(STEP_LIMIT) != launch.total and not _keeps_pace(log, launch):
            return log
        announced = () if log.metrics else tuple(dict.fromkeys(mark.step for mark in launch.marks))
        bar = Bar(launch.now.step, launch.total, launch.seconds_per_step)
        if not self._bar_counts_steps:
            bar = Bar(min(bar.step, log.last_step or 0), bar.total, None)
        return replace(
            log,
            bar=bar,
            finished=log.finished and launch.now.step >= (log.last_step or 0),
            announced_steps=announced,
        )

    def _is_whole(self, text: str) -> bool:
        """A dict ends in a brace, but only the lines before show where a line of pairs should end."""
        line = parse_line(text)
        if line and line.row:
            return "}" in text or tuple(line.row)[-1:] == self._last_keys[-1:]
        if self._long:
            return text.rstrip().endswith("}")
        return bool(self._free_form and self._free_form.is_whole(text))

    def _scan(self, data: bytes) -> None:
        text, position = self._context + data, len(self._context)
        flat, offset = text.replace(b"\r", b"\n"), self._last_words.end - position
        bars = _BARS.lines(flat, position)
        known = set[int]().union(
            *(one.lines(flat, position) for one in (_FINISHED, _SETTINGS, _METRICS, _BANNERS))
        )
        free = TRIGGERS.lines(flat.lower(), position) if self._free_form else set()
        upcoming = sorted(bars | known | free, reverse=True)
        while position < len(text):
            if not self._long and not (self._free_form and self._free_form.is_open):
                position = upcoming[-1] if upcoming else len(text)  # No record is being followed.
            if position == len(text):
                break
            if upcoming and upcoming[-1] == position:
                upcoming.pop()
            end = flat.index(b"\n", position)
            line, self._progress.line_at = text[position:end].decode(errors="replace"), offset + position
            is_line = bool(line) or text[position - 1] != ord("\r")  # Not the second half of a CRLF.
            if self._long and is_line:
                self._continue(self._long, line)
            if position in bars:
                self._take_bar_line(
                    line, text[max(0, position - _CONTEXT_BYTES) : position], text[end : end + 2]
                )
            if position in known:
                self._take_known_line(line, text[position:end])
            if self._free_form and is_line and (position in free or self._free_form.is_open):
                step = self._free_form.take(line)
                self._progress.note_row(step)
                self.finished &= step is None
            position = end + 1
        self._context = text[-_CONTEXT_BYTES:]

    def _continue(self, long: LongDict | DottedList, text: str) -> None:
        if long.take(text):
            return
        self._long = None
        if isinstance(long, SettingsDict | DottedList):
            self.add_config(long.settings)
        elif line := parse_line(long.text):
            self._take_line(line)

    def _take_bar_line(self, text: str, before: bytes, after: bytes) -> None:
        if text.isspace():
            # Another program may have turned the carriage returns into line ends.
            converted = not self._keeps_carriage_returns and _AFTER_BAR.search(before)
            if self._bars.last_drawn and (before.endswith(b"\r") or converted):
                self._dicts.is_bar_blanked = True
        elif bar := parse_bar(text):
            self._keeps_carriage_returns |= before.endswith(b"\r")
            self._take_bar(bar, may_be_closing=after.startswith((b"\n", b"\r\n")))

    def _take_known_line(self, text: str, raw: bytes) -> None:
        if _FINISHED.search(raw):
            self.finished = bool(self._last_keys) or bool(self._free_form and self.has_rows)
        elif _SETTINGS.search(raw):
            self._long = SettingsDict(text) if "{" in text else DottedList(text)
        elif _METRICS.search(raw):
            self._take_metrics(text)
        elif banner := _BANNERS.search(raw):
            self.add_settings({STEP_LIMIT: int(banner[1].replace(b",", b""))})

    def _take_metrics(self, text: str) -> None:
        if text.rstrip().endswith(",") and text.count("{") > text.count("}"):
            self._long = self._long or LongDict(text)
            return
        line = parse_line(text)
        while line:
            self._take_line(line)
            bar = parse_bar(line.rest) if "%|" in line.rest else None
            if bar and (bar.labelled or self._bars.knows(bar.total)):
                self._take_bar(bar)
            # A resumed job appends to the partial line that the killed job left.
            starts = list(_NEXT_LINE.finditer(text))[1:] if line.row is None or line.rest else []
            text = text[starts[-1].start() :] if starts else line.rest
            line = parse_line(text)

    def _take_bar(self, bar: BarLine, *, may_be_closing: bool = False) -> None:
        self._dicts.take_bar(bar, may_be_closing=may_be_closing)
        self._end_free_form_if_due()

    def _end_free_form_if_due(self) -> None:
        if self._dicts.has_training_row:
            self._free_form = None

    def _take_line(self, line: MetricsLine) -> None:
        self.skipped += line.row is None
        if line.shape is Shape.TRAINER_DICT:
            self._dicts.take(line.row)
            self._end_free_form_if_due()
        elif line.row is not None:
            self._take_stepped(line, line.row)

    def _take_stepped(self, line: MetricsLine, row: Row) -> None:
        step = line.step
        if line.shape is Shape.PAIRS and line.rest and self._last_keys[-1:] not in ((), tuple(row)[-1:]):
            self.skipped += 1  # Other output landed in its middle, and may have cut the last value.
            row.popitem()
            if self._is_short(row):
                return
        elif line.shape is Shape.PAIRS and any(map(is_training_metric, row)):
            if self._is_short(row) and not self._confirms_short_line(line, row):
                return
            self._last_keys, self._short_line, self.finished = tuple(row), None, False
            if step is not None and self._bars.trainers:
                # A trainer that samples again until its batch is full may move its bar at each try.
                self._bar_counts_steps = self._bars.trainers.now.step <= step + 2
        elif line.counts is Counts.ROLLOUTS:
            self._rollout = step
        elif line.counts is Counts.UPDATES and self._rollout is not None:
            step = self._rollout
        if line.shape is Shape.LABELLED_DICT:
            row = {name: value for name, value in row.items() if is_metric(name)}
        self._progress.note_row(self.add(row, step))
        self._free_form = None

    def _is_short(self, row: Row) -> bool:
        """A trainer's lines of pairs all have much the same keys, and a model's imitation has few."""
        return len(row) < max(2, sum(map(is_training_metric, self._last_keys)) // 3)

    def _confirms_short_line(self, line: MetricsLine, row: Row) -> bool:
        """Two alike in a row are a relaunch that logs less, and the first is then taken too."""
        before, self._short_line = self._short_line, line
        if not before or not before.row or before.row.keys() != row.keys() or before.step == line.step:
            return False
        self.add(before.row, before.step)
        return True


def _keeps_pace(log: Log, launch: BarLife) -> bool:
    """A script's bar may count batches or epochs, where its lines count steps."""
    steps = log.rows.steps[-2:]
    return bool(abs(launch.now.step - steps[-1]) <= max(1, steps[-1] - steps[0]))
