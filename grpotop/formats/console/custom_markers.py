"""Parses a line in a script's own format: a step marker such as `Step 12/500`, and then named values."""

import re

from msgspec import Struct

from grpotop.formats.console.prefixes import may_precede_metrics, without_logger_header
from grpotop.formats.console.python_literals import with_plain_numbers
from grpotop.interpret.vocabulary import (
    COUNTER_OF_WORD,
    EPOCH,
    LOOP_COUNTERS,
    STEP_COUNTERS,
    is_evaluation_word,
    names_a_reward,
    names_an_average,
    names_an_optimiser_metric,
    names_training,
)
from grpotop.parsing import Row, mean_of, parse_json

BAR_COUNTER = "bar"
"""The counter of values that are shown in a progress bar."""
LINE_COUNTER = "line"
"""The counter of values on a line that has no step marker. Such lines are counted."""
# The counter of a bare fraction such as `[12/500]`, which does not say what it counts.
_FRACTION_COUNTER = "fraction"
_COUNTERS_BEST_FIRST = (*STEP_COUNTERS, _FRACTION_COUNTER, *LOOP_COUNTERS, EPOCH)

_MARKER = re.compile(
    rf"""(?<![a-z/_])(?:(?P<qualifier>global|train(?:ing)?|grpo|ppo|rl|opt(?:im(?:izer)?)?)[ _/]?)?
        (?P<word>(?a:{"|".join(COUNTER_OF_WORD)}))["']?[ :=\#\[(]{{0,8}}                        # Step
        (?P<number>\d{{1,12}}(?:\.\d+)?)(?:(?:\ */\ *|\ of\ )(?P<total>\d{{1,12}}))?(?![\w.%])  # 12 of 500
      | [\[(]\ *(?P<done>\d{{1,12}})\ */\ *(?P<all>\d{{1,12}})[\])]                             # [12/500]
      | (?:^|(?<=\]))\ *(?P<bare_done>\d{{1,12}})/(?P<bare_all>\d{{1,12}})(?=\ *\|)             # 12/500 |
    """,
    re.VERBOSE | re.IGNORECASE,
)
_OVERALL_STEPS = frozenset({"global step", "train step"})
_BAR_WITH_VALUES = re.compile(r"%\|[^|]*\| *(?P<done>\d{1,12})/(?P<all>\d{1,12}) \[[^,\]]*,[^,\]]*,")

NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?|\.?nan|\.?inf)"
UNIT = r"(?:[mµ]?s|secs?|min|[mh]|[gm]i?b|tok(?:en)?s?|steps|chars|x|\w{1,20}/(?:s|sec|it|step))"
_NAME_WORD = r"[^\W\d][\w/.@%-]{0,80}(?:\([\w/%-]{1,12}\))?"
_PAIR = re.compile(
    rf"""(?<![\w/.@])(?P<name>{_NAME_WORD}(?:\ {_NAME_WORD}){{0,3}}?)["']?
        (?: (?P<separator>\ *[:=]\ *["']?|\ +) (?P<value>{NUMBER}) (?:/(?P<denominator>\d+)|(?P<percent>%))?
            (?:\ ?{UNIT}(?![\w/]|\ ?[:=]))? (?!\.?\w|:\d)
          | \ *=[^\s,|;]+ | :\ *[\w.:-]+(?=\ *(?:[,|;]|$)) )  # Or else the value is text.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NOT_IN_A_FLOAT = re.compile(r",|\.(?=[ni])")
_LIST_OF_REWARDS = re.compile(r"(?P<name>\brewards[\"']? *[:=] *)(?P<list>\[[-\d.e, ]+\])")
_PLAIN_WORD = re.compile(r"(?<![\w./])[^\W\d]+(?![\w.])")
_HEADER_WORDS = frozenset(
    {"done", "complete", "completed", "finished", "metrics", "summary", "results", "stats"}
)
_TABLE_BORDERS = ("│", "┃", "╭")

# The limits below separate a log's lines from a model's prose. They are our own choice.
LONGEST_LINE = 8000
_LONGEST_LABEL = 99
_MOST_WORDS_IN_A_LABEL = 4
# Only a label's last words can mark an evaluation. Earlier words belong to the logger's header.
_LABEL_WORDS_CHECKED = 2
_FURTHEST_NEXT_MARKER = 80
_LONGEST_GAP_BETWEEN_PAIRS = 30
_MOST_WORDS_BEFORE_A_SPACED_VALUE = 2


class StepMarker(Struct, frozen=True):
    """A counter with its value, such as `Step 12/500` or `Epoch 2`."""

    counter: str
    """What it counts, such as `step` or `epoch`."""
    number: float
    total: int | None
    is_overall: bool = False
    """Whether its name, such as `global step`, shows that it does not restart with each epoch."""


class MarkedLine(Struct, frozen=True):
    marker: StepMarker
    outer_loop: StepMarker | None
    """The epoch, or another loop that the step may count within."""
    is_evaluation: bool
    row: Row
    """The named values, with None for a value that is text. It is empty if the line is only a header."""


def parse_marked_line(text: str) -> MarkedLine | None:
    """Parse a line such as `Epoch 1 | Step 12/500 | loss: 0.3`, whose prefixes have been removed.

    Of several markers, the one most likely to count steps is chosen. Return None unless the line begins with
    a marker, or with a short label and then a marker.
    """
    text = _LIST_OF_REWARDS.sub(_replace_list_with_mean, with_plain_numbers(text[:LONGEST_LINE]))
    if "%|" in text:
        return _parse_bar_with_values(text)
    first = _MARKER.search(text)
    if not first or not _is_label(text[: first.start()]):
        return None
    matches = _consecutive_markers(text, first)
    markers = [_marker_from_match(match) for match in matches]
    marker = min(reversed(markers), key=_rank)
    if not marker.number.is_integer():
        return None

    after_markers = text[matches[-1].end() :]
    row = parse_pairs(after_markers)
    remark_words = _words_before_values(after_markers, row)
    if not row and not all(map(_may_be_in_a_header, remark_words)):
        return None
    label_words = _PLAIN_WORD.findall(text[: first.start()])[-_LABEL_WORDS_CHECKED:]
    is_evaluation = any(map(is_evaluation_word, [*label_words, *remark_words]))
    outer = None if marker is markers[0] else markers[0]
    return MarkedLine(marker, outer, is_evaluation, row)


def parse_unmarked_line(text: str) -> Row:
    """Parse a line such as `avg_reward: 0.4, avg_length: 615`, whose prefixes have been removed.

    The result is empty unless the line sums up a batch. A reward function often prints each sample's reward,
    so the reward must be named as an average, or stand beside an optimiser metric such as the loss.
    """
    text = without_logger_header(with_plain_numbers(text[:LONGEST_LINE]))
    first_pair = _PAIR.search(text)
    if not first_pair or "%|" in text or not _is_label(text[: first_pair.start()]):
        return {}
    row = parse_pairs(text[first_pair.start() :])
    rewards = [name for name, value in row.items() if value is not None and names_a_reward(name)]
    sums_up_a_batch = any(map(names_an_average, rewards)) or any(map(names_an_optimiser_metric, row))
    if not rewards or not sums_up_a_batch:
        return {}
    if any(map(is_evaluation_word, [text[: first_pair.start()][-_LONGEST_GAP_BETWEEN_PAIRS:], *rewards[:1]])):
        return {}
    return row


def parse_pairs(text: str) -> Row:
    """Parse named values, such as `loss: 0.3, kl=0.01`, up to where free text begins.

    A name and a value may also be separated by just a space, as in `loss 0.3 | mean reward 0.5`. Prose looks
    like that too, so such a name has at most two words, and a lone pair such as `gives 42` is rejected.
    """
    row: Row = {}
    position = 0
    has_colon_or_equals = False
    for pair in _PAIR.finditer(text):
        gap = text[position : pair.start()].strip(" |,-")
        if len(gap) > _LONGEST_GAP_BETWEEN_PAIRS:
            break
        is_space_separated = pair["separator"] is not None and pair["separator"].isspace()
        if not is_space_separated:
            has_colon_or_equals = True
        elif len(pair["name"].split()) > _MOST_WORDS_BEFORE_A_SPACED_VALUE:
            break
        position = pair.end()
        row.setdefault(pair["name"], _number_in_pair(pair))
    if has_colon_or_equals or len(row) > 1:
        return row
    return {}


def as_float(number: str) -> float:
    """Convert a `NUMBER`, which may be written `1,234` or, in YAML, `.nan`."""
    return float(_NOT_IN_A_FLOAT.sub("", number.lower()))


def _number_in_pair(pair: re.Match[str]) -> float | None:
    """Return a pair's number, with `45%` and `3/8` as fractions of 1. Return None if its value is text."""
    if not pair["value"]:
        return None
    denominator = 100 if pair["percent"] else float(pair["denominator"] or 1)
    if denominator == 0:
        return None
    return as_float(pair["value"]) / denominator


def _replace_list_with_mean(rewards: re.Match[str]) -> str:
    """Rewrite a match such as `rewards: [0.0, 1.0]` as `rewards: 0.5`."""
    return f"{rewards['name']}{mean_of(parse_json(rewards['list']))}"


def _parse_bar_with_values(text: str) -> MarkedLine | None:
    """Parse a bar with values after its rate, as in `12/500 [00:10<06:40, 1.2it/s, loss=0.3]`."""
    bar = _BAR_WITH_VALUES.search(text)
    if not bar:
        return None
    row = parse_pairs(text[bar.end() :])
    if not any(map(names_training, row)):
        return None
    label = text[: bar.start()]
    marker_in_label = _MARKER.search(label)
    outer = _marker_from_match(marker_in_label) if marker_in_label else None
    marker = StepMarker(BAR_COUNTER, float(bar["done"]), int(bar["all"]))
    return MarkedLine(marker, outer, is_evaluation_word(label), row)


def _is_label(before_marker: str) -> bool:
    """Tell whether the text before a marker is a logger's header or a short label like `GRPO training`.

    Longer text is probably a sentence in a model's output.
    """
    if may_precede_metrics(before_marker.rstrip("{\"'")):
        return True
    if len(before_marker) > _LONGEST_LABEL or before_marker.startswith(_TABLE_BORDERS):
        return False
    return len(_PLAIN_WORD.findall(before_marker)) <= _MOST_WORDS_IN_A_LABEL


def _consecutive_markers(text: str, first: re.Match[str]) -> list[re.Match[str]]:
    """List a marker and those that follow it with only punctuation between, as in `Epoch 1 | Step 12`."""
    matches = [first]
    while True:
        end = matches[-1].end()
        match = _MARKER.search(text, end, end + _FURTHEST_NEXT_MARKER)
        if not match or any(map(str.isalnum, text[end : match.start()])):
            return matches
        matches.append(match)


def _marker_from_match(match: re.Match[str]) -> StepMarker:
    if not match["word"]:
        done = match["done"] or match["bare_done"]
        return StepMarker(_FRACTION_COUNTER, float(done), int(match["all"] or match["bare_all"]))
    total = int(match["total"]) if match["total"] else None
    is_overall = f"{match['qualifier']} {match['word']}".lower() in _OVERALL_STEPS
    return StepMarker(COUNTER_OF_WORD[match["word"].lower()], float(match["number"]), total, is_overall)


def _rank(marker: StepMarker) -> int:
    """Rank a marker by how likely it is to count training steps. The lowest rank is the likeliest."""
    if marker.is_overall:
        return -1
    return _COUNTERS_BEST_FIRST.index(marker.counter)


def _words_before_values(text: str, row: Row) -> list[str]:
    """List the words that stand before the first of a row's names, such as `eval` or `done`."""
    if row:
        text = text.partition(next(iter(row)))[0]
    return _PLAIN_WORD.findall(text)


def _may_be_in_a_header(word: str) -> bool:
    return word.lower() in _HEADER_WORDS or is_evaluation_word(word)
