"""Turns successive captures of a pane into the lines that the trainer has added, and its progress bar."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from msgspec import Struct

from grpotop.formats.console.prefixes import text_after_bar
from grpotop.formats.console.progress_bars import BarLine, parse_bar
from grpotop.jobs.panes.launch_lines import LaunchLines, looks_like_training
from grpotop.jobs.panes.tmux import Capture

# A capture is lined up with the one before by this many of that one's last lines. Our own choice.
_ANCHOR_LINES = 100
_MOST_ANCHOR_LINES = 500
_DICT_START = "{'"


class NewLines(Struct, frozen=True):
    lines: Sequence[str]
    follows_a_gap: bool
    """Whether lines may have been cleared, or have scrolled away, between these and the earlier ones."""


class Transcript:
    """Follows one launch in a pane.

    Hugging Face's bar has no label, and a pane holds only its last state, which says nothing of the lines
    before it. So bars without a label are taken out of the lines, and the trainer's is kept in `bar`.
    """

    def __init__(self, programs: Sequence[str]) -> None:
        self.bar: BarLine | None = None
        self.is_bar_in_view = False
        """Whether the latest capture showed `bar`. It is drawn over while a checkpoint is saved."""
        self.activity = ""
        """A text that changes whenever any bar moves."""
        self._launch_lines = LaunchLines(programs)
        self._anchor: list[str] | None = None
        self._last_open_bar = ""

    @property
    def has_seen_start(self) -> bool:
        return self._launch_lines.has_seen_start

    def overlaps(self, capture: Capture) -> bool:
        """Tell whether a capture reaches back to the lines that have been taken already."""
        return self._lines_after_anchor(_without_bars(capture.lines)) is not None

    def take_first(self, capture: Capture, age_seconds: float) -> NewLines:
        own_lines = self._launch_lines.from_start(capture.lines, age_seconds)
        self._anchor = _anchor_of(_without_bars(capture.lines))
        self._update_bar([*own_lines, capture.open_line])
        return NewLines([*_without_bars(own_lines), *self._open_bar(capture)], follows_a_gap=False)

    def take_next(self, capture: Capture, *, has_ended: bool) -> NewLines:
        all_lines = _without_bars(capture.lines)
        added = self._lines_after_anchor(all_lines)
        self._anchor = _anchor_of(all_lines)
        lines: Sequence[str] = all_lines if added is None else added
        self._update_bar([*_ending_with_text_lines(len(lines) + 1, capture.lines), capture.open_line])
        if has_ended:
            lines = self._launch_lines.before_next_prompt(lines)
        return NewLines([*lines, *self._open_bar(capture)], follows_a_gap=added is None)

    def _lines_after_anchor(self, lines: list[str]) -> list[str] | None:
        """Return the lines that have been added, or None if none of the earlier lines is left."""
        anchor = self._anchor
        if not anchor:
            return lines
        matcher = SequenceMatcher(None, anchor, lines, autojunk=False)
        anchor_start, start, size = matcher.find_longest_match()
        # The oldest line that a pane holds may be only the end of a wrapped line.
        is_at_top = start == 0 or (start == 1 and anchor[anchor_start - 1].endswith(lines[0]))
        covers_most_of_anchor = 2 * size >= len(anchor)
        if not size or not (is_at_top or covers_most_of_anchor):
            return None
        taken_after_match = set(anchor[anchor_start + size :])  # A line above these was drawn over.
        return [line for line in lines[start + size :] if line not in taken_after_match]

    def _update_bar(self, lines: Sequence[str]) -> None:
        """Find the training bar among the last states of some lines' bars.

        It has run for longer than an evaluation's bar beside it. A full bar with rows after it was an earlier
        task's.
        """
        by_total: dict[int, BarLine] = {}
        for line in lines:
            bar = _unlabelled_bar(line)
            if bar:
                by_total[bar.total] = bar
            if _DICT_START in line and "'loss'" in line:
                by_total = {total: bar for total, bar in by_total.items() if bar.step < total}
        self.is_bar_in_view = bool(by_total)
        if by_total:
            self.activity = repr([(bar.step, total) for total, bar in by_total.items()])
            self.bar = max(
                by_total.values(), key=lambda bar: (self._may_be_training_bar(bar), bar.elapsed_seconds)
            )

    def _may_be_training_bar(self, bar: BarLine) -> bool:
        """Tell whether a bar is unfinished, or may be the training bar that has since filled."""
        is_known = self.bar is None or self.bar.total == bar.total
        return bar.step < bar.total or (is_known and bar.elapsed_seconds > 0 and self._has_dicts())

    def _has_dicts(self) -> bool:
        return any(line.startswith(_DICT_START) for line in self._anchor or ())

    def _open_bar(self, capture: Capture) -> list[str]:
        """Return the last line if it is a new state of a bar that the console's reader understands."""
        line = capture.open_line
        if "%|" not in line or _unlabelled_bar(line) or line == self._last_open_bar:
            return []
        self._last_open_bar = line
        return [line]


def only_training(lines: Sequence[str]) -> list[str]:
    """Keep the lines that look like training, of a pane in which the user works at the same time."""
    return [line for line in lines if looks_like_training(line)]


def _anchor_of(lines: list[str]) -> list[str]:
    """Return the last lines of a capture, by which the next is lined up with it.

    Lines that repeat, such as a warning, could match anywhere. So the anchor reaches back, if it can, to a
    line that occurs only once.
    """
    candidates = lines[-_MOST_ANCHOR_LINES:]
    counts = Counter(candidates)
    unique_indices = [index for index, line in enumerate(candidates) if counts[line] == 1]
    if not unique_indices:
        return lines[-_ANCHOR_LINES:]
    return lines[-max(_ANCHOR_LINES, len(candidates) - unique_indices[-1]) :]


def _unlabelled_bar(line: str) -> BarLine | None:
    """Parse a bar that has no label and no values of its own."""
    bar = parse_bar(line, training_labels=())
    if bar is None or bar.is_labelled or "=" in line.partition("]")[0]:
        return None
    return bar


def _without_bars(lines: Sequence[str]) -> list[str]:
    return list(filter(None, map(_without_bar, lines)))


def _without_bar(line: str) -> str:
    """Return what was printed after an unlabelled bar, or over a piece of a bar that a resize left behind."""
    if "%|" not in line:
        return line
    if _unlabelled_bar(line):
        return _without_bar(text_after_bar(line) or "")
    if line.lstrip(" 0123456789").startswith("%|") and _DICT_START in line:
        return line[line.index(_DICT_START) :]
    return line


def _ending_with_text_lines(amount: int, lines: Sequence[str]) -> Sequence[str]:
    """Return the end of `lines` that holds the last `amount` lines other than bars."""
    for index in reversed(range(len(lines))):
        if _without_bar(lines[index]):
            amount -= 1
        if not amount:
            return lines[index:]
    return lines
