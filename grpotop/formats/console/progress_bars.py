"""Parses tqdm's progress bars, and works out which of them is the trainer's.

To print text, `tqdm.write` overwrites its bar with spaces ("blanks" it), prints, and redraws the bar. Such a
redraw is called a *mark* in this package. A mark records the step at which something was printed, even if the
text itself waits in stdout's buffer and reaches the file much later.
"""

import math
import re
from collections import deque
from functools import lru_cache

from msgspec import Struct

from grpotop.formats.console.prefixes import cleaned, is_only_prefixes
from grpotop.formats.console.scanning import RawLine, Triggers
from grpotop.parsing import clock_seconds
from grpotop.trainers.record import Names

LONGEST_BAR = 2048
"""The most bytes that a progress bar is assumed to take, including its prefixes. Our own choice."""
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

# Limits the memory used by a script that draws bars with many different totals. Our own choice.
_MOST_BARS = 32
# A bar that jumps from 0 to at least this step is taken to be a resumed run's. A bar that is rarely redrawn
# also starts with a jump, but with a shorter one. Our own choice.
_SHORTEST_RESUME_JUMP = 11


class BarLine(Struct, frozen=True):
    """One drawing of a bar, such as ` 12%|█▏ | 60/500 [05:00<36:40, 5.00s/it]`."""

    step: int
    total: int
    elapsed_seconds: float
    seconds_per_step: float | None
    is_labelled: bool
    """Whether a label such as `Training Progress:` identifies it as the training bar."""


@lru_cache(maxsize=1)  # tqdm draws the same bar again after each line that it prints.
def parse_bar(text: str, training_labels: Names) -> BarLine | None:
    """Parse a progress bar that could be the training bar.

    Return None for other text, for a nested bar, and for a bar with another task's label, such as `Map:`.
    """
    start = text.find("%|", 0, LONGEST_BAR)
    if start < 0:
        return None
    label = _training_label_in(text[:start].rstrip("0123456789"), training_labels)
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
def _training_label_in(before_bar: str, training_labels: Names) -> str | None:
    """Return the training label in the text before a bar.

    Return "" if the bar has no label, and None if it has the label of some other task.
    """
    before_bar = cleaned(before_bar)
    labels = "|".join((*_USUAL_TRAINING_LABELS, *training_labels))
    label = re.search(f"(?:{labels}): *$", before_bar)
    if label:
        return label[0] if is_only_prefixes(before_bar[: label.start()]) else None
    return "" if is_only_prefixes(before_bar) else None


def _seconds_per_step(rate: float, unit: str) -> float | None:
    """Convert tqdm's rate, which is in `s/it` or in `it/s`. A rate of 0 means that it is unknown."""
    if not rate:
        return None
    return rate if unit.startswith("s/") else 1 / rate


class BarPosition(Struct, frozen=True):
    """The step and the elapsed time that a bar showed."""

    step: int
    elapsed_seconds: float = math.nan


class ProgressBar:
    """The state of one bar across all its drawings.

    A bar with a `total` of 0 is a placeholder for a console that has no bar.
    """

    def __init__(self, total: int = 0) -> None:
        self.total = total
        self.position = BarPosition(0)
        self.seconds_per_step: float | None = None
        self.times_drawn = 0
        self.times_marked = 0
        self.unused_marks: deque[BarPosition] = deque()
        """The marks that have not yet been matched to a printed dict, oldest first."""
        self.skipped_steps = 0
        """How many steps the bar jumped over from 0, as the bar of a resumed run does."""

    @property
    def was_ever_marked(self) -> bool:
        return self.times_marked > 0

    @property
    def is_full(self) -> bool:
        return 0 < self.total <= self.position.step

    def draw(self, line: BarLine) -> None:
        """Update the position and the speed from a new drawing, and detect the jump of a resumed run."""
        stood_at_zero = self.times_drawn > 0 and self.position.step == 0
        if stood_at_zero and line.step >= _SHORTEST_RESUME_JUMP:
            self.skipped_steps = line.step - 1
        self.times_drawn += 1
        self.position = BarPosition(line.step, line.elapsed_seconds)
        self.seconds_per_step = line.seconds_per_step or self.seconds_per_step

    def add_mark(self, position: BarPosition, dicts_since_blank: int) -> None:
        """Record a position as a mark, because the bar was redrawn after being blanked."""
        if dicts_since_blank == 1 and len(self.unused_marks) >= 2:
            # A single dict arrived between the blank and the redraw, so stdout is not buffered. The unused
            # marks therefore came from the script's own `tqdm.write` calls, and no dict will match them.
            self.unused_marks.clear()
        self.times_marked += 1
        self.unused_marks.append(position)


class ProgressBars:
    """Tracks all the bars in a console, and which of them is the training bar.

    Data loaders, evaluations and the script's own loops all draw bars. Bars are told apart by their totals.
    """

    def __init__(self) -> None:
        self.training_bar: ProgressBar | None = None
        self.last_drawn: ProgressBar | None = None
        self.is_blanked = False
        """Whether the bar that was last drawn has been blanked, and is about to be redrawn."""
        self._by_total: dict[int, ProgressBar] = {}
        self._has_carriage_returns = False

    def has_bar_with_total(self, total: int) -> bool:
        return total in self._by_total

    def detect_carriage_returns(self, line: RawLine) -> None:
        """Remember whether a bar follows a carriage return.

        Some log collectors turn those into line feeds.
        """
        self._has_carriage_returns |= line.before.endswith(b"\r")

    def detect_blanking(self, line: RawLine) -> None:
        """Set `is_blanked` if a line of nothing but spaces overwrites the last bar."""
        if not self.last_drawn:
            return
        if line.before.endswith(b"\r"):
            self.is_blanked = True
        elif not self._has_carriage_returns and _BAR_AND_LINE_FEED.search(line.before):
            self.is_blanked = True  # Another program has turned the carriage returns into line feeds.

    def draw(self, line: BarLine, dicts_since_blank: int, step_limit: object) -> ProgressBar:
        """Update the bar that a line continues, or start a new bar, and return that bar.

        The bar becomes the training bar if it has been marked or has a training label. Failing that, a bar
        whose total equals `step_limit` is the best guess.
        """
        bar = self._bar_continued_by(line) or self._start_bar(line.total)
        bar.draw(line)
        if self.is_blanked and bar.times_drawn > 1:
            bar.add_mark(bar.position, dicts_since_blank)
        self.is_blanked = False
        self.last_drawn = bar

        training_bar_is_certain = self.training_bar is not None and self.training_bar.was_ever_marked
        is_best_guess = line.total == step_limit and not training_bar_is_certain
        if bar.was_ever_marked or line.is_labelled or is_best_guess:
            self.training_bar = bar
        return bar

    def likeliest_bar_for_row(self) -> ProgressBar | None:
        """Choose the bar that a row with no step most likely belongs to, going by the bars alone."""
        if self.training_bar and self.training_bar.was_ever_marked:
            return self.training_bar
        if self.last_drawn and not self.last_drawn.is_full:
            return self.last_drawn
        return self.training_bar

    def _bar_continued_by(self, line: BarLine) -> ProgressBar | None:
        """Return the known bar of which `line` is a later drawing, or None if the line starts a new bar."""
        # Another loop's bar may have replaced the training bar in `_by_total`. A line still belongs to the
        # training bar if neither its step nor its elapsed time has gone back.
        if self.training_bar and self.training_bar.total == line.total:
            last = self.training_bar.position
            if line.step >= last.step and line.elapsed_seconds >= last.elapsed_seconds > 0:
                return self.training_bar
        bar = self._by_total.get(line.total)
        if bar and line.step >= bar.position.step:
            return bar
        return None

    def _start_bar(self, total: int) -> ProgressBar:
        """Register a new bar. If there are too many, first forget all but the training bar."""
        if len(self._by_total) > _MOST_BARS:
            self._by_total.clear()
            if self.training_bar:
                self._by_total[self.training_bar.total] = self.training_bar
        bar = ProgressBar(total)
        self._by_total[total] = bar
        return bar
