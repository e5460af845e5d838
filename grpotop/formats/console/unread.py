"""Explains why a console gave no metrics, if it looks like the output of training."""

import re
from collections import Counter
from pathlib import Path

from grpotop.console_text import safe_line
from grpotop.formats.console import is_named_like_a_console
from grpotop.formats.console.prefixes import without_prefixes
from grpotop.interpret.vocabulary import names_a_training_program
from grpotop.model.reading import ONLY_A_MENTION

# A name for a measurement, and soon after it a number with a fraction.
_MEASUREMENT = re.compile(
    r"(?:rew(?:ard)?|loss|score|acc(?:uracy)?|correct|success|entropy|advantage|kl)(?:e?s)?(?![a-z])"
    r"[^\n]{0,24}?\d\.\d"
)
_MENTION_OF_TRAINING = re.compile(r"grpo(?!top)|train(?:er|ing)|reward|rollout")
_FIRST_WORDS = re.compile(r"[a-z]+")

# These are our own choice. A line may hold metrics if this many lines begin with the same few words.
_FEWEST_LIKE_LINES = 3
_COMPARED_WORDS = 4
_LONGEST_QUOTED_LINE = 160
_LONGEST_JUDGED_LINE = 2000


def why_unread(path: Path, text: str) -> str | None:
    """Say what is known of a console with no metrics, from some of its `text`.

    Return None if nothing suggests that it is a log of training.
    """
    has_suggestive_name = names_a_training_program(path.name)
    is_console = is_named_like_a_console(path)
    if not is_console and not has_suggestive_name:
        return None
    line = _recurring_line_with_metrics(text)
    if line:
        return (
            f"no metrics were recognised, though lines such as “{line}” seem to hold some. "
            "To read them, add a pattern under patterns in config.toml"
        )
    if is_console and text.strip() and (has_suggestive_name or _MENTION_OF_TRAINING.search(text.lower())):
        return ONLY_A_MENTION
    return None


def seems_to_hold_metrics(line: str) -> bool:
    return bool(_MEASUREMENT.search(line[:_LONGEST_JUDGED_LINE].lower()))


def _recurring_line_with_metrics(text: str) -> str | None:
    """Return the first line of the commonest kind that seems to hold metrics, made safe to show."""
    counts: Counter[tuple[str, ...]] = Counter()
    first_lines: dict[tuple[str, ...], str] = {}
    for line in filter(seems_to_hold_metrics, text.splitlines()):
        message = without_prefixes(line[:_LONGEST_JUDGED_LINE]).text
        kind = tuple(_FIRST_WORDS.findall(message.lower())[:_COMPARED_WORDS])
        counts[kind] += 1
        first_lines.setdefault(kind, line)
    for kind, times in counts.most_common(1):
        if times >= _FEWEST_LIKE_LINES:
            line = safe_line(first_lines[kind][:_LONGEST_JUDGED_LINE]).strip()
            return line if len(line) <= _LONGEST_QUOTED_LINE else line[:_LONGEST_QUOTED_LINE] + "…"
    return None
