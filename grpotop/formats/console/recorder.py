"""Dispatches each relevant line of a console to the parser for its kind, and assembles the log."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from grpotop.formats.console.custom_json import indented_row_starts
from grpotop.formats.console.custom_lines import CUSTOM_TRIGGERS, CustomLines
from grpotop.formats.console.hugging_face_dicts import HuggingFaceDicts
from grpotop.formats.console.multiline import MetricsDict, SettingsDict, SettingsList
from grpotop.formats.console.numbered_rows import NumberedRows
from grpotop.formats.console.prefixes import without_prefixes
from grpotop.formats.console.progress_bars import BAR_TRIGGERS, BarLine, ProgressBar, ProgressBars, parse_bar
from grpotop.formats.console.scanning import Chunk, RawLine, Triggers
from grpotop.formats.console.stage import Stage, phrases_of
from grpotop.formats.console.step_offsets import StepOffsets
from grpotop.formats.console.taught_lines import TaughtLines
from grpotop.formats.console.trainer_lines import (
    METRICS_TRIGGERS,
    Form,
    parse_trainer_line,
    parse_trainer_lines,
)
from grpotop.interpret.log_builder import LogBuilder
from grpotop.interpret.trainer import detect_trainer
from grpotop.interpret.vocabulary import is_training_metric
from grpotop.line_patterns import LinePattern
from grpotop.model.launch import Launch
from grpotop.model.log import Bar, Log
from grpotop.trainers.recognition import CONSOLE_SYNTAXES
from grpotop.trainers.settings import BATCHES_IN_EPOCH, STEP_LIMIT
from grpotop.trainers.unknown import UNKNOWN_TRAINER

_ALL_PHRASES = phrases_of(UNKNOWN_TRAINER)
_SETTINGS_START = Triggers(*(syntax.settings_start for syntax in CONSOLE_SYNTAXES))
_FAILED_SETUP = Triggers(r'trainer\.py", line \d+, in __init__')  # A frame of a traceback.
_PHRASE_TRIGGERS = (
    _ALL_PHRASES.finished,
    _ALL_PHRASES.step_limit,
    _ALL_PHRASES.batches_in_epoch,
    _SETTINGS_START,
)


class Recorder:
    def __init__(self, builder: LogBuilder, patterns: Sequence[LinePattern]) -> None:
        self.known_steps: Mapping[int, int] = {}
        """The steps of the dicts at some offsets, where something other than the text shows them."""
        self._builder = builder
        self._offsets = StepOffsets()
        self._bars = ProgressBars()
        self._stage = Stage(builder, self._bars, self._offsets)
        self._dicts = HuggingFaceDicts(builder, self._bars, self._offsets, self._stage)
        self._numbered_rows = NumberedRows(builder, self._bars, self._offsets, self._stage)
        self._custom_lines = CustomLines()
        self._taught_lines = TaughtLines(patterns)
        self._multiline: MetricsDict | SettingsDict | SettingsList | None = None

    @property
    def progress_offset(self) -> int:
        """The offset of the last line that showed progress."""
        return self._offsets.progress_offset

    @property
    def has_rows(self) -> bool:
        return self._builder.has_rows or self._taught_lines.has_rows or self._custom_log() is not None

    @property
    def has_misread_end(self) -> bool:
        return self._dicts.has_misread_end

    @property
    def _reads_custom_lines(self) -> bool:
        """Whether to parse metrics in a script's own format. That stops once a known trainer prints a row."""
        return self._stage.trainer is UNKNOWN_TRAINER

    def read_chunk(self, chunk: Chunk) -> None:
        """Read all the lines of a chunk, and flush the resulting rows into the log."""
        self._dispatch_lines(chunk)
        if self._stage.is_over:
            failure_offsets = chunk.find(_FAILED_SETUP)
            if any(offset > self.progress_offset for offset in failure_offsets):
                self._stage.handle_failed_setup()
        self._builder.flush()
        self._custom_lines.shapes.flush()
        self._taught_lines.flush()

    def read_unterminated_bar(self, text: str, offset: int) -> bool:
        """Read a last line that has no line end, if it is a complete redraw of a known bar.

        Return whether it was read. tqdm writes no line end, so a live log nearly always ends in such a line.
        """
        bar_line = parse_bar(text, self._stage.phrases.bar_labels)
        if not bar_line or not text.rstrip(" ").endswith("]"):
            return False
        if bar_line.step == 0 or not self._bars.has_bar_with_total(bar_line.total):
            return False
        self._offsets.line_offset = offset
        self._apply_bar(bar_line, may_be_closing=False)
        return True

    def is_complete_record(self, text: str) -> bool:
        """Tell whether a last line that has no line end completes a record."""
        line = parse_trainer_line(text)
        if line and line.row:
            return "}" in text or self._numbered_rows.ends_with_usual_key(line.row)
        if self._multiline:
            return text.rstrip().endswith("}")
        return self._reads_custom_lines and self._custom_lines.is_complete_line(text)

    def finish(self) -> None:
        self._dicts.finish()

    def log(self) -> Log:
        """Assemble the log from the trainer's rows or the script's custom records, and the training bar.

        If a next stage has begun, the log ends with a launch that has no rows yet.
        """
        log = self._builder.log()
        bar = self._bars.training_bar
        custom_log = self._custom_log()
        if custom_log:
            log = replace(custom_log, settings={**custom_log.settings, **log.settings}, finished=log.finished)
        log = self._taught_lines.added_to(log, is_trainers_log=not self._reads_custom_lines)
        is_home_made = self._reads_custom_lines and bool(log.metrics) and not self._builder.has_rows
        if bar and bar.total and (not is_home_made or _counts_the_same_steps(bar, log)):
            log = self._with_bar(log, bar)
        if self._stage.next_stage_has_begun:
            log = replace(log, launches=(*log.launches, Launch(settings=log.settings, has_rows=False)))
        return replace(log, step_offsets=self._offsets.series())

    def _custom_log(self) -> Log | None:
        return self._custom_lines.shapes.log() if self._reads_custom_lines else None

    def _with_bar(self, log: Log, bar: ProgressBar) -> Log:
        """Add the training bar to a log. A log that has no metrics yet also gets the steps of the marks."""
        last_row_step = log.last_step or 0
        shown_bar = Bar(bar.position.step, bar.total, bar.seconds_per_step)
        if self._numbered_rows.is_bar_running_ahead:
            # The bar counts sampling attempts, so its position is too high and its speed is not per step.
            shown_bar = Bar(min(bar.position.step, last_row_step), bar.total, None)
        is_starting_over = bar.position.step < last_row_step
        log = replace(log, bar=shown_bar, finished=log.finished and not is_starting_over)
        if log.metrics:
            return log
        return replace(log, announced_steps=tuple(dict.fromkeys(mark.step for mark in bar.unused_marks)))

    def _dispatch_lines(self, chunk: Chunk) -> None:
        """Parse the lines that match a trigger, and those that continue an open multi-line record."""
        bars = chunk.find(BAR_TRIGGERS)
        metrics = chunk.find(METRICS_TRIGGERS)
        phrases = set[int]().union(*map(chunk.find, _PHRASE_TRIGGERS))
        custom: set[int] = set()
        if self._reads_custom_lines:
            custom = chunk.find_in_lower_case(CUSTOM_TRIGGERS) | chunk.find_by(indented_row_starts)
        taught = self._taught_lines.find(chunk)
        for line in chunk.lines(bars | metrics | phrases | custom | taught, self._wants_next_line):
            self._offsets.line_offset = line.offset
            if self._multiline:
                self._multiline.add_line(line)
                self._record_multiline_if_complete()
            if line.offset in bars:
                self._read_bar_line(line)
            if line.offset in phrases:
                self._read_phrase_line(line)
            elif line.offset in metrics:
                self._read_metrics_line(line)
            if self._reads_custom_lines and (line.offset in custom or self._custom_lines.is_in_block):
                self._read_custom_line(line)
            if line.offset in taught:
                self._record_progress(self._taught_lines.read_line(line.text, self._offsets.latest_step))

    def _wants_next_line(self) -> bool:
        return self._multiline is not None or (self._custom_lines.is_in_block and self._reads_custom_lines)

    def _record_multiline_if_complete(self) -> None:
        """Add the metrics or the settings of the multi-line record to the log, once its last line is read."""
        record = self._multiline
        if record is None or record.is_open:
            return
        self._multiline = None
        if isinstance(record, MetricsDict):
            self._record_rows(record.text)
        else:
            self._builder.add_config(record.settings)

    def _read_bar_line(self, line: RawLine) -> None:
        """Read a line that has a progress bar, or the spaces with which tqdm blanks one."""
        bar_line = parse_bar(line.text, self._stage.phrases.bar_labels)
        if bar_line:
            self._bars.detect_carriage_returns(line)
            self._apply_bar(bar_line, may_be_closing=line.ends_in_line_feed)
        elif _is_only_spaces(line):
            self._bars.detect_blanking(line)

    def _apply_bar(self, bar_line: BarLine, *, may_be_closing: bool) -> None:
        """Update the bars, the stage and the step offsets from one drawing, and record the pending dicts."""
        was_over = self._stage.is_over
        bar = self._dicts.draw_bar(bar_line)
        if was_over:
            self._stage.handle_bar_after_end(bar)
        if self._bars.training_bar and self._bars.training_bar.total == bar.total:
            self._offsets.record_bar(bar_line.step, may_be_closing=may_be_closing)
        self._dicts.record_pending()

    def _read_phrase_line(self, line: RawLine) -> None:
        """Read a line that gives a count, begins the settings, or says that training ended."""
        step_limit = self._stage.phrases.step_limit.search(line.data)
        batches = self._stage.phrases.batches_in_epoch.search(line.data)
        if batches:
            self._builder.add_settings({BATCHES_IN_EPOCH: int(batches[1])})
        elif step_limit:
            self._stage.handle_startup_line()
            self._builder.add_settings({STEP_LIMIT: int(step_limit[1].replace(b",", b""))})
        elif _SETTINGS_START.search(line.data):
            self._stage.handle_startup_line()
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

    def _read_metrics_line(self, line: RawLine) -> None:
        """Record the rows on a line, or start collecting a dict that continues on the next lines."""
        if not MetricsDict.begins_on(line.text):
            self._record_rows(line.text)
        elif self._multiline is None:
            self._multiline = MetricsDict(line)

    def _record_rows(self, text: str) -> None:
        for line in parse_trainer_lines(text):
            if line.row is None:
                self._builder.skipped += 1
            if line.form is Form.BARE_DICT:
                if line.row is not None and self._offsets.line_offset in self.known_steps:
                    line.row["step"] = self.known_steps[self._offsets.line_offset]
                self._dicts.add(line.row)
            elif line.row is not None:
                self._numbered_rows.add(line, line.row)
            if line.rest:
                self._read_bar_after_row(line.rest)

    def _read_bar_after_row(self, text: str) -> None:
        """Read a bar that was drawn on the end of a row's line, if it is labelled or is already known."""
        bar_line = parse_bar(text, self._stage.phrases.bar_labels)
        if bar_line and (bar_line.is_labelled or self._bars.has_bar_with_total(bar_line.total)):
            self._apply_bar(bar_line, may_be_closing=False)

    def _read_custom_line(self, line: RawLine) -> None:
        """Read a line in a script's own format, unless the trainer's first row has just come."""
        if not self._dicts.has_pending_training_row:
            self._record_progress(self._custom_lines.read_line(line))

    def _record_progress(self, step: int | None) -> None:
        """Record the step of a line in a script's own format, unless a trainer's rows show the steps."""
        if step is not None and self._reads_custom_lines:
            self._offsets.record_row(step)
            self._stage.clear_next_stage()
            self._builder.finished = False


def _is_only_spaces(line: RawLine) -> bool:
    """Tell whether a line has nothing but spaces after any prefixes, as a blanked bar does."""
    if line.text.isspace():
        return True
    return line.text.endswith(" ") and not without_prefixes(line.text).text


def _counts_the_same_steps(bar: ProgressBar, log: Log) -> bool:
    """Tell whether a script's bar counts the same steps as its rows, and not batches or epochs.

    It does if its total is the step limit, or if it is within one logging interval of the last row.
    """
    if bar.total == log.settings.get(STEP_LIMIT):
        return True
    last_two_steps = log.rows.steps[-2:]
    interval = max(1, last_two_steps[-1] - last_two_steps[0])
    return bool(abs(bar.position.step - last_two_steps[-1]) <= interval)
