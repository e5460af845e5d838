"""Parses tqdm's progress bars, and tells which of them is the trainer's.

To print anything, tqdm blanks its bar and then redraws it at once. Such a redraw is called a mark here: it
shows the true step at which something was printed, even if the text itself waits in a buffer.
"""

import math
import re
from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from grpotop.formats.console.prefixes import cleaned, is_only_prefixes
from grpotop.formats.console.scanning import RawLine, Triggers
from grpotop.parsing import clock_seconds
from grpotop.trainers.record import Names

LONGEST_BAR = 2048
"""No bar is longer, in bytes, even with its prefixes. Our own choice."""
BAR_TRIGGERS = Triggers(
    r"%\|(?![^\n]{0,300}toks/s)",  # A sampling engine's bars, which count tokens, are far too many.
    r"\n(?<= \n)(?<= {20}\n)",  # A bar that has been blanked.
)

_BAR = re.compile(
    r"%\|[^|]*\| *(?P<step>\d{1,12})/(?P<total>\d{1,12}) \[(?P<elapsed>[\d:]+)<[^,\]]*, *"
    r"(?:(?P<rate>\d+(?:\.\d+)?)|\?) ?(?P<unit>\w{0,20}/\w)[^\]]*\] *(?P<nested>\x1b\[A)?"
)
_USUAL_TRAINING_LABELS = ("Train", "Training", "Train Progress", "Training Progress")
_BAR_AND_LINE_FEED = re.compile(rb"(?:\]|\[A) *\n+\Z")

# Both are our own choice.
_MOST_BARS = 32
_SHORTEST_RESUME_JUMP = 11  # A bar that is redrawn rarely also starts with a jump, but with a short one.


@dataclass(frozen=True)
class BarLine:
    """One drawing of a bar."""

    step: int
    total: int
    elapsed_seconds: float
    seconds_per_step: float | None
    is_labelled: bool
    """Whether it calls itself the training bar."""


def parse_bar(text: str, trainers_labels: Names) -> BarLine | None:
    """Parse a bar that could be the trainer's: one that is not nested, and not named for another task."""
    start = text.find("%|", 0, LONGEST_BAR)
    if start < 0:
        return None
    label = _label_in(text[:start].rstrip("0123456789"), trainers_labels)
    if label is None:
        return None
    bar = _BAR.match(text, start)
    if not bar or bar["nested"]:
        return None
    return BarLine(
        step=int(bar["step"]),
        total=int(bar["total"]),
        elapsed_seconds=clock_seconds(bar["elapsed"]),
        seconds_per_step=_seconds_per_step(float(bar["rate"] or 0), bar["unit"]),
        is_labelled=bool(label),
    )


@lru_cache(maxsize=64)
def _label_in(before_bar: str, trainers_labels: Names) -> str | None:
    """Return a bar's training label, an empty text if it has no label, or None if it has another task's."""
    before_bar = cleaned(before_bar)
    labels = "|".join((*_USUAL_TRAINING_LABELS, *trainers_labels))
    label = re.search(f"(?:{labels}): *$", before_bar)
    if label:
        return label[0] if is_only_prefixes(before_bar[: label.start()]) else None
    return "" if is_only_prefixes(before_bar) else None


def _seconds_per_step(rate: float, unit: str) -> float | None:
    if not rate:
        return None
    return rate if unit.startswith("s/") else 1 / rate


class Moment(NamedTuple):
    step: int
    elapsed_seconds: float = math.nan


class ProgressBar:
    """One bar, from its first drawing to its last. One with a `total` of 0 stands in where there is none."""

    def __init__(self, total: int = 0) -> None:
        self.total = total
        self.now = Moment(0)
        self.seconds_per_step: float | None = None
        self.times_drawn = 0
        self.times_marked = 0
        self.marks: deque[Moment] = deque()
        """The marks that no printed dict has claimed yet."""
        self.skipped_steps = 0
        """How many steps it jumped over from 0, as the bar of a resumed run does."""

    @property
    def is_marked(self) -> bool:
        return self.times_marked > 0

    @property
    def is_full(self) -> bool:
        return 0 < self.total <= self.now.step

    def draw(self, line: BarLine) -> None:
        stood_at_zero = self.times_drawn > 0 and self.now.step == 0
        if stood_at_zero and line.step >= _SHORTEST_RESUME_JUMP:
            self.skipped_steps = line.step - 1
        self.times_drawn += 1
        self.now = Moment(line.step, line.elapsed_seconds)
        self.seconds_per_step = line.seconds_per_step or self.seconds_per_step

    def mark(self, dicts_since_blank: int) -> None:
        """Note that the latest drawing was a redraw after a blank."""
        if dicts_since_blank == 1 and len(self.marks) >= 2:
            # That dict was not buffered, so the spare marks are from the script's own `tqdm.write`.
            self.marks.clear()
        self.times_marked += 1
        self.marks.append(self.now)


class ProgressBars:
    """Data loaders, evaluations and the script's own loops all draw bars. Each is known by its total."""

    def __init__(self) -> None:
        self.trainers: ProgressBar | None = None
        self.last_drawn: ProgressBar | None = None
        self.is_blanked = False
        """Whether the bar that was last drawn has been blanked, and is about to be redrawn."""
        self._by_total: dict[int, ProgressBar] = {}
        self._has_carriage_returns = False

    def knows(self, total: int) -> bool:
        return total in self._by_total

    def note_bar_line(self, line: RawLine) -> None:
        """Learn from a line with a bar whether this console still has its carriage returns."""
        self._has_carriage_returns |= line.before.endswith(b"\r")

    def note_spaces(self, line: RawLine) -> None:
        """Note a line of nothing but spaces, which is a blanked bar if it lies on top of one."""
        if not self.last_drawn:
            return
        if line.before.endswith(b"\r"):
            self.is_blanked = True
        elif not self._has_carriage_returns and _BAR_AND_LINE_FEED.search(line.before):
            self.is_blanked = True  # Another program has turned the carriage returns into line feeds.

    def draw(self, line: BarLine, dicts_since_blank: int, step_limit: object) -> ProgressBar:
        """Move the bar that a line continues, or begin a new one, and return it."""
        bar = self._continued_by(line) or self._begin(line.total)
        bar.draw(line)
        if self.is_blanked and bar.times_drawn > 1:
            bar.mark(dicts_since_blank)
        self.is_blanked = False
        self.last_drawn = bar

        trainers_is_certain = self.trainers is not None and self.trainers.is_marked
        is_best_guess = line.total == step_limit and not trainers_is_certain
        if bar.is_marked or line.is_labelled or is_best_guess:
            self.trainers = bar
        return bar

    def likeliest_for_a_row(self) -> ProgressBar | None:
        """Choose the bar that a row with no step most likely belongs to, going by the bars alone."""
        if self.trainers and self.trainers.is_marked:
            return self.trainers
        if self.last_drawn and not self.last_drawn.is_full:
            return self.last_drawn
        return self.trainers

    def _continued_by(self, line: BarLine) -> ProgressBar | None:
        # Another loop's bar may have the trainer's total, but not its step and its elapsed time as well.
        if self.trainers and self.trainers.total == line.total:
            now = self.trainers.now
            if line.step >= now.step and line.elapsed_seconds >= now.elapsed_seconds > 0:
                return self.trainers
        bar = self._by_total.get(line.total)
        if bar and line.step >= bar.now.step:
            return bar
        return None

    def _begin(self, total: int) -> ProgressBar:
        if len(self._by_total) > _MOST_BARS:
            self._by_total.clear()
            if self.trainers:
                self._by_total[self.trainers.total] = self.trainers
        bar = ProgressBar(total)
        self._by_total[total] = bar
        return bar
