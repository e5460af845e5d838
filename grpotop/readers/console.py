"""Console output under any name: metrics lines and progress bars among any amount of noise."""

import math
import re
from dataclasses import replace

import numpy as np

from grpotop.model import Format
from grpotop.readers.base import Bar, Log, Reader
from grpotop.readers.batch import Row, as_number
from grpotop.readers.console_bars import Bars
from grpotop.readers.console_lines import BarLine, MetricsLine, Shape, parse_bar, parse_line
from grpotop.readers.console_steps import Launch, Moment
from grpotop.readers.history import is_training_metric
from grpotop.readers.limits import MAX_STEP
from grpotop.readers.rows import TRAINER_STEP_KEYS, RowRecorder, is_closing

_BANNER = re.compile(rb"Total (?:(?<=\| Total )|optimization |training )steps ?[=:] ?(\d[\d,]{0,12})")
_VERL_END = re.compile(rb"Final validation metrics: ")
_METRICS = (
    re.compile(rb"\{'[^'\n]{1,200}': '?(?:[-\d]|n[ap]|None|inf|tensor|True|False)"),
    re.compile(rb"step:\d+ - "),
)
# Only lines with one of these are looked at. Each begins with a literal, which `re` finds quickly.
_TRIGGERS = (*_METRICS, _BANNER, _VERL_END, re.compile(rb"%\|"), re.compile(rb"\n {20,}(?=\n)"))
_AFTER_BAR = re.compile(rb"(?:\]|\[A) *\n+\Z")
_NEXT_LINE = re.compile(r"\{'loss': |(?<![_/])step:\d+ - ")
_CONTEXT_BYTES = 32


class ConsoleReader(RowRecorder, Reader):
    format = Format.CONSOLE

    def __init__(self) -> None:
        super().__init__()
        self._context = b"\n"
        self._keeps_carriage_returns = False
        self._bars = Bars()
        self._blanked = False
        self._held: list[Row | None] = []  # Dicts that wait for the redraw.
        self._prints_learning_rate = False
        self._last_keys: tuple[str, ...] = ()
        self._short_line: MetricsLine | None = None
        self._rollout: int | None = None

    def feed(self, data: bytes) -> int:
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        self._scan(data[:end])
        # A live log nearly always ends in the trainer's bar, with no line end.
        bar = parse_bar(data[end:].decode(errors="replace")) if len(data) - end < 2048 else None
        if bar and bar.step and self._bars.knows(bar.total) and data.rstrip(b" ").endswith(b"]"):
            self._take_bar(bar)
            self._context, end = data[-_CONTEXT_BYTES:], len(data)
        self.flush()
        return end

    def finish(self, tail: bytes) -> int:
        line = parse_line(tail.decode(errors="replace"))
        # A dict ends in a brace, but only the line before shows where a verl line should end.
        whole = bool(line and line.row and (b"}" in tail or tuple(line.row)[-1:] == self._last_keys[-1:]))
        if line and whole:
            self._take_line(line)
        if self._held and self._bars.last_drawn:  # No redraw is coming, so the bar before must do.
            self._bars.last_drawn.mark(around_lone_dict=len(self._held) == 1)
            self._release_held()
        self.flush()
        return len(tail) if whole else 0

    def snapshot(self) -> Log:
        log, launch = super().snapshot(), self._bars.trainers
        if not launch or not launch.total:
            return log
        announced = () if log.metrics else tuple(dict.fromkeys(mark.step for mark in launch.marks))
        return replace(
            log,
            bar=Bar(launch.now.step, launch.total, launch.seconds_per_step),
            finished=log.finished and launch.now.step >= (log.last_step or 0),
            announced_steps=announced,
        )

    def _scan(self, data: bytes) -> None:
        text = self._context + data
        flat = text.replace(b"\r", b"\n")
        spans: dict[int, int] = {}
        for trigger in _TRIGGERS:
            position = len(self._context) - 1
            while match := trigger.search(flat, position):
                start = max(flat.rfind(b"\n", 0, match.end()) + 1, len(self._context))
                position = spans[start] = flat.index(b"\n", match.end())
        for start in sorted(spans):
            self._take_text(text[start : spans[start]], text[max(0, start - _CONTEXT_BYTES) : start])
        self._context = text[-_CONTEXT_BYTES:]

    def _take_text(self, raw: bytes, before: bytes) -> None:
        if raw.isspace():
            # Another program may have turned the carriage returns into line ends.
            converted = not self._keeps_carriage_returns and _AFTER_BAR.search(before)
            self._blanked |= bool(self._bars.last_drawn and (before.endswith(b"\r") or converted))
            return
        text = raw.decode(errors="replace")
        if "%|" in text and (bar := parse_bar(text)):
            self._keeps_carriage_returns |= before.endswith(b"\r")
            self._take_bar(bar)
        if _VERL_END.search(raw):
            self.finished = bool(self._last_keys)
        elif any(pattern.search(raw) for pattern in _METRICS):
            line = parse_line(text)
            if line:
                self._take_line(line)
            # A resumed job appends to the stump that the killed job left.
            if line and line.row is None and (starts := list(_NEXT_LINE.finditer(text))[1:]):
                appended = parse_line(text[starts[-1].start() :])
                if appended and appended.row:
                    self._take_line(appended)
        elif banner := _BANNER.search(raw):
            self.settings["max_steps"] = int(banner[1].replace(b",", b""))

    def _take_bar(self, bar: BarLine) -> None:
        total = self.settings.get("max_steps")
        self._bars.draw(
            bar, after_blank=self._blanked, dicts_since_blank=len(self._held), announced_total=total
        )
        self._release_held()

    def _release_held(self) -> None:
        held, self._held, self._blanked = self._held, [], False
        for row in held:
            self._take_dict(row)

    def _take_line(self, line: MetricsLine) -> None:
        self.skipped += line.row is None
        if line.shape is Shape.TRAINER_DICT:
            if self._blanked:
                self._held.append(line.row)
            else:
                self._take_dict(line.row)
        elif line.row is not None:
            self._take_stepped(line, line.row)

    def _take_stepped(self, line: MetricsLine, row: Row) -> None:
        step = line.step
        if line.shape is Shape.VERL and any(map(is_training_metric, row)):
            if self._is_short(row) and not self._confirms_short_line(line, row):
                return
            self._last_keys, self._short_line, self.finished = tuple(row), None, False
        elif line.shape is Shape.ROLLOUT:
            self._rollout = step
        elif line.shape is Shape.UPDATE and self._rollout is not None:
            step = self._rollout
        row.pop("train/step", None)
        self.add(row, step)

    def _is_short(self, row: Row) -> bool:
        """verl's training lines all have much the same keys, and a model's imitation has few."""
        return len(row) < max(2, sum(map(is_training_metric, self._last_keys)) // 3)

    def _confirms_short_line(self, line: MetricsLine, row: Row) -> bool:
        """Two alike in a row are a relaunch that logs less, and the first is then taken too."""
        before, self._short_line = self._short_line, line
        if not before or not before.row or before.row.keys() != row.keys() or before.step == line.step:
            return False
        self.add(before.row, before.step)
        return True

    def _take_dict(self, row: Row | None) -> None:
        launch = self._bars.launch_for_dict()
        if row is None:
            if launch.marks:
                launch.marks.popleft()
            return
        has_loss = "loss" in row or "loss/policy_avg" in row
        is_training = has_loss or ("reward" in row and not self._prints_learning_rate)
        has_own_step = not TRAINER_STEP_KEYS.isdisjoint(row) or "/" in str(row.get("iteration"))
        if self._is_imitation(row, launch, is_training=is_training, has_own_step=has_own_step):
            return
        self._prints_learning_rate |= is_training and "learning_rate" in row
        if has_own_step:
            self.add(row)
        elif moment := self._place(row, launch, is_training=is_training):
            self.add(row, moment.step, moment.elapsed_seconds)
            self._recount(launch, row)

    def _is_imitation(self, row: Row, launch: Launch, *, is_training: bool, has_own_step: bool) -> bool:
        """Models and reward functions print dicts too, but not with the keys that this trainer does."""
        if is_training and (len(row) < 3 or (self._prints_learning_rate and "learning_rate" not in row)):
            return True
        if "epoch" in row or "learning_rate" in row:
            return False
        return not has_own_step or self._prints_learning_rate or bool(launch.row_steps) or len(row) < 3

    def _place(self, row: Row, launch: Launch, *, is_training: bool) -> Moment | None:
        if is_training:
            moment = launch.place_training_row(as_number(row.get("epoch")))
            if moment and len(launch.row_steps) == 1:
                self.relaunch(moment.step)
            self._bars.trainers, self.steps_inferred = launch, launch.inferred
            return moment
        if is_closing(row) or (len(row) > 2 and any(key.startswith("eval_") for key in row)):
            return launch.place_evaluation()
        return launch.place_extra_row()

    def _recount(self, launch: Launch, row: Row) -> None:
        final_step = None
        if is_closing(row):
            launch.closed = True
            factors = [as_number(row.get(key)) or 0 for key in ("train_runtime", "train_steps_per_second")]
            final_step = launch.total or as_number(self.settings.get("max_steps")) or math.prod(factors)
        if former := launch.recount(final_step if final_step and 0 < final_step < MAX_STEP else None):
            self.flush()
            self.history.renumber(np.array(former), np.array(launch.row_steps))
