"""Guesses which of a pane's lines are the trainer's, so that the user's other work can be left out.

A pane does not record who printed a line. So the trainer's lines are taken to lie between two prompts of the
shell. Where no prompt shows their start, they are taken to begin at the first line that looks like training.
"""

import re
from collections.abc import Sequence

from grpotop.formats.console.progress_bars import parse_bar
from grpotop.formats.console.unread import seems_to_hold_metrics

_PROMPT_SIGN = "[$#%>❯➜»λ]"
_USUAL_PROMPT = re.compile(
    r"""(?:\([^()]{1,60}\)\ ){0,2}                                 # The name of an environment.
      (?: \[?[\w.-]{1,40}@[\w.-]{1,64}[: ].{0,200}?[$#%>](?:\ |$)  # user@host:~/folder$
        | (?:[~/]\S{0,200}\ ?|(?:ba)?sh-[\d.]+)[$#%>❯](?:\ |$)        # ~/folder $, and bash-5.2$
        | [❯➜](?:\ |$) )""",
    re.VERBOSE,
)
_UP_TO_PROMPT_SIGN = re.compile(rf".{{0,200}}?{_PROMPT_SIGN} ")
_SEVERAL_COMMANDS = re.compile(";|&&")
_DIGITS = re.compile(r"\d")
# A prompt is recognised by this many characters, since the folder in the rest of it changes.
_COMPARED_CHARACTERS = 8
_CLOCK_SLACK_SECONDS = 5


class LaunchLines:
    def __init__(self, programs: Sequence[str]) -> None:
        names = "|".join(map(re.escape, programs))
        self._program = re.compile(rf"(?:^|[ /])(?:{names})(?=$|[ ;&|)>])")
        self._prompt_opening: str | None = None
        self.has_seen_start = False
        """Whether the pane still held the trainer's first line when it was first read."""

    def from_start(self, lines: Sequence[str], age_seconds: float) -> Sequence[str]:
        """Drop all that comes before the first line of a trainer that has run for `age_seconds`."""
        typed_at = self._last_typed_command(lines)
        start = 0
        for index, line in enumerate(lines):
            if index == typed_at or self._is_prompt(line):
                start, command = _whole_command(lines, index)
                self.has_seen_start = not self._has_other_command_first(command)
            elif _is_older_bar(line, age_seconds):
                start = index + 1
                self.has_seen_start = False
        if self.has_seen_start:
            return lines[start:]
        for index in range(start, len(lines)):
            if looks_like_training(lines[index]):
                return lines[index:]
        return ()

    def before_next_prompt(self, lines: Sequence[str]) -> Sequence[str]:
        """Drop all that came after the trainer had ended."""
        for index, line in enumerate(lines):
            if self._is_prompt(line):
                return lines[:index]
        return lines

    def _last_typed_command(self, lines: Sequence[str]) -> int | None:
        """Find the last line at which the trainer's command was typed, and learn how its prompt begins."""
        for index in reversed(range(len(lines))):
            prompt = _UP_TO_PROMPT_SIGN.match(lines[index])
            if prompt and not (index and lines[index - 1].endswith("\\")):
                _, command = _whole_command(lines, index)
                if self._program.search(command, prompt.end() - 1):
                    self._prompt_opening = _DIGITS.sub("0", prompt[0][:_COMPARED_CHARACTERS])
                    return index
        return None

    def _is_prompt(self, line: str) -> bool:
        if self._prompt_opening:
            opening = _DIGITS.sub("0", f"{line[:_COMPARED_CHARACTERS]} ")
            if opening.startswith(self._prompt_opening) and _UP_TO_PROMPT_SIGN.match(f"{line} "):
                return True
        return bool(_USUAL_PROMPT.match(line))

    def _has_other_command_first(self, command: str) -> bool:
        """Tell whether a typed line ran something else before the trainer, as `env; python train.py` does."""
        before_trainer = self._program.split(command)[0]
        return bool(_SEVERAL_COMMANDS.search(before_trainer))


def looks_like_training(line: str) -> bool:
    return "%|" in line or seems_to_hold_metrics(line)


def _whole_command(lines: Sequence[str], first: int) -> tuple[int, str]:
    """Join a typed command that backslashes continue. Return the index of the line after it, and its text."""
    last = first
    while lines[last].endswith("\\") and last + 1 < len(lines):
        last += 1
    return last + 1, " ".join(lines[first : last + 1])


def _is_older_bar(line: str, age_seconds: float) -> bool:
    """Tell whether a line has a progress bar that has run for longer than the trainer has."""
    bar = parse_bar(line, training_labels=())
    return bar is not None and bar.elapsed_seconds > age_seconds + _CLOCK_SLACK_SECONDS
