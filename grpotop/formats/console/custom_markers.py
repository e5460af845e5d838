"""Parses a line in a script's own words: a step marker such as `Step 12/500`, and then named values."""

import re
from dataclasses import dataclass

from grpotop.formats.console.prefixes import may_precede_metrics
from grpotop.formats.console.python_literals import with_plain_numbers
from grpotop.interpret.vocabulary import (
    COUNTER_OF_WORD,
    EPOCH,
    LOOP_COUNTERS,
    STEP_COUNTERS,
    is_evaluation_word,
    names_training,
)
from grpotop.parsing import Row, mean_of, parse_json

BAR_COUNTER = "bar"
"""The counter of values that are shown in a progress bar."""
_FRACTION_COUNTER = "fraction"  # That of `[12/500]`, which does not say what it counts.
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
        (?: (?P<sign>\ *[:=]\ *["']?|\ +) (?P<value>{NUMBER}) (?:/(?P<whole>\d+)|(?P<percent>%))?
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

# These tell a log's line from a model's prose. All are our own choice.
LONGEST_LINE = 8000
_LONGEST_LABEL = 99
_MOST_WORDS_IN_A_LABEL = 4
_TELLING_WORDS_OF_A_LABEL = 2  # The last ones. Those before them are a logger's.
_FURTHEST_NEXT_MARKER = 80
_LONGEST_GAP_BETWEEN_PAIRS = 30
_MOST_WORDS_BEFORE_A_SPACED_VALUE = 2


@dataclass(frozen=True)
class Marker:
    counter: str
    """What it counts, such as `step` or `epoch`."""
    number: float
    total: int | None
    is_overall: bool = False
    """Whether it says that it counts through all epochs."""


@dataclass(frozen=True)
class MarkedLine:
    marker: Marker
    outer: Marker | None
    """The epoch, or another loop that the step may count within."""
    is_evaluation: bool
    row: Row
    """Empty for a header, which has nothing but its markers. A name whose value is text has None."""


def parse_marked_line(text: str) -> MarkedLine | None:
    """Parse a line that has had its prefixes taken off. Return None if it does not begin with a marker."""
    text = _LIST_OF_REWARDS.sub(_as_mean, with_plain_numbers(text[:LONGEST_LINE]))
    if "%|" in text:
        return _parse_bar_with_values(text)
    first = _MARKER.search(text)
    if not first or not _is_label(text[: first.start()]):
        return None
    matches = _run_of_markers(text, first)
    markers = [_marker(match) for match in matches]
    marker = min(reversed(markers), key=_rank)
    if not marker.number.is_integer():
        return None

    after_markers = text[matches[-1].end() :]
    row = parse_pairs(after_markers)
    remark_words = _words_before_values(after_markers, row)
    if not row and not all(map(_may_be_in_a_header, remark_words)):
        return None
    label_words = _PLAIN_WORD.findall(text[: first.start()])[-_TELLING_WORDS_OF_A_LABEL:]
    is_evaluation = any(map(is_evaluation_word, [*label_words, *remark_words]))
    outer = None if marker is markers[0] else markers[0]
    return MarkedLine(marker, outer, is_evaluation, row)


def parse_pairs(text: str) -> Row:
    """Parse names with values, up to where free text begins.

    A space alone joins a name to its value only if the name is short and the line has several.
    """
    row: Row = {}
    position = 0
    has_sign = False
    for pair in _PAIR.finditer(text):
        gap = text[position : pair.start()].strip(" |,-")
        if len(gap) > _LONGEST_GAP_BETWEEN_PAIRS:
            break
        is_spaced = pair["sign"] is not None and pair["sign"].isspace()
        if is_spaced and len(pair["name"].split()) > _MOST_WORDS_BEFORE_A_SPACED_VALUE:
            break
        has_sign |= not is_spaced
        position = pair.end()
        row.setdefault(pair["name"], _value_of(pair))
    if has_sign or len(row) > 1:
        return row
    return {}


def as_float(number: str) -> float:
    """Convert a `NUMBER`, which may be written `1,234` or, in YAML, `.nan`."""
    return float(_NOT_IN_A_FLOAT.sub("", number.lower()))


def _value_of(pair: re.Match[str]) -> float | None:
    """Return a pair's number, with `45%` and `3/8` as shares. Return None if its value is text."""
    if not pair["value"]:
        return None
    whole = 100 if pair["percent"] else float(pair["whole"] or 1)
    if not whole:
        return None
    return as_float(pair["value"]) / whole


def _as_mean(rewards: re.Match[str]) -> str:
    return f"{rewards['name']}{mean_of(parse_json(rewards['list']))}"


def _parse_bar_with_values(text: str) -> MarkedLine | None:
    """Parse a progress bar in which a script shows its values after the rate."""
    bar = _BAR_WITH_VALUES.search(text)
    if not bar:
        return None
    row = parse_pairs(text[bar.end() :])
    if not any(map(names_training, row)):
        return None
    label = text[: bar.start()]
    marker_in_label = _MARKER.search(label)
    outer = _marker(marker_in_label) if marker_in_label else None
    marker = Marker(BAR_COUNTER, float(bar["done"]), int(bar["all"]))
    return MarkedLine(marker, outer, is_evaluation_word(label), row)


def _is_label(before_marker: str) -> bool:
    """Tell a logger's header, or a few words such as `GRPO training`, from the start of a sentence."""
    if may_precede_metrics(before_marker.rstrip("{\"'")):
        return True
    if len(before_marker) > _LONGEST_LABEL or before_marker.startswith(_TABLE_BORDERS):
        return False
    return len(_PLAIN_WORD.findall(before_marker)) <= _MOST_WORDS_IN_A_LABEL


def _run_of_markers(text: str, first: re.Match[str]) -> list[re.Match[str]]:
    """List a marker and those that follow it with only punctuation between, as in `Epoch 1 | Step 12`."""
    matches = [first]
    while True:
        end = matches[-1].end()
        match = _MARKER.search(text, end, end + _FURTHEST_NEXT_MARKER)
        if not match or any(map(str.isalnum, text[end : match.start()])):
            return matches
        matches.append(match)


def _marker(match: re.Match[str]) -> Marker:
    if not match["word"]:
        done = match["done"] or match["bare_done"]
        return Marker(_FRACTION_COUNTER, float(done), int(match["all"] or match["bare_all"]))
    total = int(match["total"]) if match["total"] else None
    is_overall = f"{match['qualifier']} {match['word']}".lower() in _OVERALL_STEPS
    return Marker(COUNTER_OF_WORD[match["word"].lower()], float(match["number"]), total, is_overall)


def _rank(marker: Marker) -> int:
    """Say how surely a marker is the step. The lowest is the surest."""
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
