"""Hands each line of a console that matters to whatever reads its kind, and puts the log together."""

from dataclasses import replace

from grpotop.formats.console.custom_lines import CUSTOM_TRIGGERS, CustomLines
from grpotop.formats.console.hugging_face_dicts import HuggingFaceDicts
from grpotop.formats.console.multiline import MetricsDict, SettingsDict, SettingsList
from grpotop.formats.console.numbered_rows import NumberedRows
from grpotop.formats.console.prefixes import without_prefixes
from grpotop.formats.console.progress_bars import BAR_TRIGGERS, BarLine, ProgressBar, ProgressBars, parse_bar
from grpotop.formats.console.scanning import Chunk, RawLine, Triggers
from grpotop.formats.console.stage import Stage, phrases_of
from grpotop.formats.console.step_offsets import StepOffsets
from grpotop.formats.console.trainer_lines import (
    METRICS_TRIGGERS,
    Form,
    parse_trainer_line,
    parse_trainer_lines,
)
from grpotop.interpret.log_builder import LogBuilder
from grpotop.interpret.trainer import detect_trainer
from grpotop.interpret.vocabulary import is_training_metric
from grpotop.model.launch import Launch
from grpotop.model.log import Bar, Log
from grpotop.trainers.recognition import CONSOLE_SYNTAXES
from grpotop.trainers.settings import STEP_LIMIT
from grpotop.trainers.unknown import UNKNOWN_TRAINER

_ANY_TRAINERS = phrases_of(UNKNOWN_TRAINER)
_SETTINGS_START = Triggers(*(syntax.settings_start for syntax in CONSOLE_SYNTAXES))
_FAILED_SETUP = Triggers(r'trainer\.py", line \d+, in __init__')  # A frame of a traceback.
_PHRASE_TRIGGERS = (_ANY_TRAINERS.finished, _ANY_TRAINERS.step_limit, _SETTINGS_START)


class Recorder:
    def __init__(self, builder: LogBuilder) -> None:
        self._builder = builder
        self._offsets = StepOffsets()
        self._bars = ProgressBars()
        self._stage = Stage(builder, self._bars, self._offsets)
        self._dicts = HuggingFaceDicts(builder, self._bars, self._offsets, self._stage)
        self._numbered_rows = NumberedRows(builder, self._bars, self._offsets, self._stage)
        self._custom_lines = CustomLines()
        self._multiline: MetricsDict | SettingsDict | SettingsList | None = None

    @property
    def progress_at(self) -> int:
        """The offset of the last line that showed progress."""
        return self._offsets.progress_at

    @property
    def has_rows(self) -> bool:
        return self._builder.has_rows or self._custom_log() is not None

    @property
    def _reads_custom_lines(self) -> bool:
        """A script's own lines count only until a trainer's rows appear."""
        return self._stage.trainer is UNKNOWN_TRAINER

    def take(self, chunk: Chunk) -> None:
        self._take_lines(chunk)
        if self._stage.is_over and any(offset > self.progress_at for offset in chunk.find(_FAILED_SETUP)):
            self._stage.note_failed_setup()
        self._builder.flush()
        self._custom_lines.shapes.flush()

    def take_open_bar(self, text: str, offset: int) -> bool:
        """Take a last line with no line end, if it is a whole bar. A live log nearly always ends in one."""
        bar_line = parse_bar(text, self._stage.phrases.bar_labels)
        if not bar_line or not text.rstrip(" ").endswith("]"):
            return False
        if bar_line.step == 0 or not self._bars.knows(bar_line.total):
            return False
        self._offsets.line_at = offset
        self._take_bar(bar_line, may_be_closing=False)
        return True

    def is_whole_record(self, text: str) -> bool:
        """Tell whether a last line that has no line end completes a record."""
        line = parse_trainer_line(text)
        if line and line.row:
            return "}" in text or self._numbered_rows.ends_as_usual(line.row)
        if self._multiline:
            return text.rstrip().endswith("}")
        return self._reads_custom_lines and self._custom_lines.is_whole(text)

    def finish(self) -> None:
        self._dicts.finish()

    def log(self) -> Log:
        log = self._builder.log()
        bar = self._bars.trainers
        custom_log = self._custom_log()
        if custom_log:
            log = replace(custom_log, settings={**custom_log.settings, **log.settings}, finished=log.finished)
        if bar and bar.total and (custom_log is None or _counts_the_same_steps(bar, log)):
            log = self._with_bar(log, bar)
        if self._stage.has_successor:
            log = replace(log, launches=(*log.launches, Launch(settings=log.settings, has_rows=False)))
        return replace(log, step_offsets=self._offsets.series())

    def _custom_log(self) -> Log | None:
        return self._custom_lines.shapes.log() if self._reads_custom_lines else None

    def _with_bar(self, log: Log, bar: ProgressBar) -> Log:
        last_row_step = log.last_step or 0
        shown_bar = Bar(bar.now.step, bar.total, bar.seconds_per_step)
        if not self._numbered_rows.bar_counts_steps:
            shown_bar = Bar(min(bar.now.step, last_row_step), bar.total, None)
        is_starting_over = bar.now.step < last_row_step
        log = replace(log, bar=shown_bar, finished=log.finished and not is_starting_over)
        if log.metrics:
            return log
        return replace(log, announced_steps=tuple(dict.fromkeys(mark.step for mark in bar.marks)))

    def _take_lines(self, chunk: Chunk) -> None:
        """Visit the lines that a trigger marks, and those that go on with an open record."""
        bars = chunk.find(BAR_TRIGGERS)
        metrics = chunk.find(METRICS_TRIGGERS)
        phrases = set[int]().union(*map(chunk.find, _PHRASE_TRIGGERS))
        custom = chunk.find_in_lower_case(CUSTOM_TRIGGERS) if self._reads_custom_lines else set()
        for line in chunk.lines(bars | metrics | phrases | custom, self._wants_next_line):
            self._offsets.line_at = line.offset
            if self._multiline:
                self._multiline.take(line)
                self._record_multiline_if_complete()
            if line.offset in bars:
                self._take_bar_line(line)
            if line.offset in phrases:
                self._take_phrase(line)
            elif line.offset in metrics:
                self._take_metrics_line(line)
            if self._reads_custom_lines and (line.offset in custom or self._custom_lines.is_in_block):
                self._take_custom_line(line)

    def _wants_next_line(self) -> bool:
        return self._multiline is not None or (self._custom_lines.is_in_block and self._reads_custom_lines)

    def _record_multiline_if_complete(self) -> None:
        record = self._multiline
        if record is None or record.is_open:
            return
        self._multiline = None
        if isinstance(record, MetricsDict):
            self._take_rows(record.text)
        else:
            self._builder.add_config(record.settings)

    def _take_bar_line(self, line: RawLine) -> None:
        bar_line = parse_bar(line.text, self._stage.phrases.bar_labels)
        if bar_line:
            self._bars.note_bar_line(line)
            self._take_bar(bar_line, may_be_closing=line.ends_in_line_feed)
        elif _is_only_spaces(line):
            self._bars.note_spaces(line)

    def _take_bar(self, bar_line: BarLine, *, may_be_closing: bool) -> None:
        was_over = self._stage.is_over
        bar = self._dicts.draw(bar_line)
        if was_over:
            self._stage.note_bar_after_end(bar)
        if self._bars.trainers and self._bars.trainers.total == bar.total:
            self._offsets.note_bar(bar_line.step, may_be_closing=may_be_closing)
        self._dicts.record_waiting()

    def _take_phrase(self, line: RawLine) -> None:
        step_limit = self._stage.phrases.step_limit.search(line.data)
        if step_limit:
            self._stage.note_announcement()
            self._builder.add_settings({STEP_LIMIT: int(step_limit[1].replace(b",", b""))})
        elif _SETTINGS_START.search(line.data):
            self._stage.note_announcement()
            self._multiline = SettingsDict(line) if "{'" in line.text else SettingsList(line)
            self._record_multiline_if_complete()
        elif self._says_training_finished(line):
            self._builder.finished = True

    def _says_training_finished(self, line: RawLine) -> bool:
        """Tell whether a line is the one that this console's trainer prints after its last step."""
        trainer = self._stage.trainer
        if trainer is UNKNOWN_TRAINER:
            custom_log = self._custom_log()
            if custom_log is None:
                return False
            trainer = detect_trainer(custom_log.metrics)
        elif not any(map(is_training_metric, self._builder.log().metrics)):
            return False  # The job only evaluated.
        return bool(phrases_of(trainer).finished.search(line.data))

    def _take_metrics_line(self, line: RawLine) -> None:
        if not MetricsDict.begins_on(line.text):
            self._take_rows(line.text)
        elif self._multiline is None:
            self._multiline = MetricsDict(line)

    def _take_rows(self, text: str) -> None:
        for line in parse_trainer_lines(text):
            if line.row is None:
                self._builder.skipped += 1
            if line.form is Form.BARE_DICT:
                self._dicts.take(line.row)
            elif line.row is not None:
                self._numbered_rows.take(line, line.row)
            if line.rest:
                self._take_bar_after_row(line.rest)

    def _take_bar_after_row(self, text: str) -> None:
        """Take a bar that landed on the end of a row, unless it could be any loop's."""
        bar_line = parse_bar(text, self._stage.phrases.bar_labels)
        if bar_line and (bar_line.is_labelled or self._bars.knows(bar_line.total)):
            self._take_bar(bar_line, may_be_closing=False)

    def _take_custom_line(self, line: RawLine) -> None:
        step = self._custom_lines.take(line)
        if step is not None:
            self._offsets.note_row(step)
            self._stage.note_row()
            self._builder.finished = False


def _is_only_spaces(line: RawLine) -> bool:
    if line.text.isspace():
        return True
    return line.text.endswith(" ") and not without_prefixes(line.text).text


def _counts_the_same_steps(bar: ProgressBar, log: Log) -> bool:
    """Tell whether a script's bar keeps pace with its lines. It may count batches or epochs instead."""
    if bar.total == log.settings.get(STEP_LIMIT):
        return True
    last_two_steps = log.rows.steps[-2:]
    interval = max(1, last_two_steps[-1] - last_two_steps[0])
    return bool(abs(bar.now.step - last_two_steps[-1]) <= interval)
