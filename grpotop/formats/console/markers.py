"""Lines that a script words as it likes: a step marker, and then names with values."""

import re
from dataclasses import dataclass

from grpotop.formats.console.lines import unwrapped
from grpotop.formats.console.prefixes import may_precede_metrics
from grpotop.interpret.vocabulary import is_evaluation_word, names_training
from grpotop.parsing import Row, mean_of, parse_json

EPOCH = "epoch"
# Where a line has several counters, the first of these is its step.
_COUNTERS = ("step", "iter", "update", "batch", "fraction", "round", "rollout", "episode", EPOCH, "bar")
_SPELLINGS = {"iteration": "iter", "itr": "iter", "it": "iter", "ep": "episode"}
_MARKER = re.compile(
    r"""(?<![a-z/_])(?:(?P<qualifier>global|train(?:ing)?|grpo|ppo|rl|opt(?:im(?:izer)?)?)[ _/]?)?
        (?P<word>step|iteration|iter|itr|it|update|batch|round|rollout|episode|epoch|ep)
        ["']?[ :=\#\[(]{0,8}(?P<number>\d{1,12}(?:\.\d+)?)(?:(?:\ */\ *|\ of\ )(?P<total>\d{1,12}))?(?![\w.%])
      | [\[(]\ *(?P<done>\d{1,12})\ */\ *(?P<all>\d{1,12})[\])]
      | (?:^|(?<=\]))\ *(?P<bare_done>\d{1,12})/(?P<bare_all>\d{1,12})(?=\ *\|)""",
    re.VERBOSE | re.IGNORECASE,
)
_BAR_WITH_VALUES = re.compile(r"%\|[^|]*\| *(\d{1,12})/(\d{1,12}) \[[^,\]]*,[^,\]]*,")
NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?|\.?nan|\.?inf)"
UNIT = r"(?:[mµ]?s|secs?|min|[mh]|[gm]i?b|tok(?:en)?s?|steps|chars|x|\w+/(?:s|sec|it|step))"
_WORD = r"[^\W\d][\w/.@%-]{0,80}(?:\([\w/%-]{1,12}\))?"
_PAIR = re.compile(
    rf"""(?<![\w/.@])(?P<name>{_WORD}(?:\ {_WORD}){{0,3}}?)["']?
        (?: (?P<sign>\ *[:=]\ *["']?|\ +) (?P<value>{NUMBER}) (?:/(?P<whole>\d+)|(?P<percent>%))?
            (?:\ ?{UNIT}(?![\w/]|\ ?[:=]))? (?!\.?\w|:\d)
          | \ *=[^\s,|;]+ | :\ *[\w.:-]+(?=\ *(?:[,|;]|$)) )""",
    re.VERBOSE | re.IGNORECASE,
)
_REWARDS = re.compile(r"(\brewards[\"']? *[:=] *)(\[[-\d.e, ]+\])")
_PLAIN_WORD = re.compile(r"(?<![\w./])[^\W\d]+(?![\w.])")
_HEADER_WORDS = frozenset(
    {"done", "complete", "completed", "finished", "metrics", "summary", "results", "stats"}
)
_LONGEST_LINE, _LONGEST_GAP = 8000, 30


@dataclass(frozen=True)
class Marker:
    counter: str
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


def marked_line(text: str) -> MarkedLine | None:
    text = _REWARDS.sub(_with_mean, unwrapped(text[:_LONGEST_LINE]))
    if "%|" in text:
        return _bar_line(text)
    first = _MARKER.search(text)
    if not first or not _is_label(before := text[: first.start()]):
        return None
    markers, end = [_marker(first)], first.end()
    while more := _next_marker(text, end):
        markers.append(_marker(more))
        end = more.end()
    marker = min(reversed(markers), key=lambda one: (not one.is_overall, _COUNTERS.index(one.counter)))
    row = pairs(text[end:])
    aside = text[end : text.find(next(iter(row)), end)] if row else text[end:]
    labels = [*_PLAIN_WORD.findall(before)[-2:], *_PLAIN_WORD.findall(aside)]
    is_header = all(
        word.lower() in _HEADER_WORDS or is_evaluation_word(word) for word in _PLAIN_WORD.findall(aside)
    )
    if not float(marker.number).is_integer() or not (row or is_header):
        return None
    outer = markers[0] if markers[0] is not marker else None
    return MarkedLine(marker, outer, any(map(is_evaluation_word, labels)), row)


def pairs(text: str) -> Row:
    """They end where free text begins. A space alone joins a short name to a value, in a line of several."""
    row: Row = {}
    position, signed = 0, False
    for pair in _PAIR.finditer(text):
        is_spaced = bool(pair["sign"]) and pair["sign"].isspace()
        if len(text[position : pair.start()].strip(" |,-")) > _LONGEST_GAP or (
            is_spaced and pair["name"].count(" ") > 1
        ):
            break
        position, signed = pair.end(), signed or not is_spaced
        row.setdefault(pair["name"], _value(pair) if pair["value"] else None)
    return row if signed or len(row) > 1 else {}


def as_float(text: str) -> float:
    """YAML writes `.nan`."""
    return float(re.sub(r",|\.(?=[ni])", "", text.lower()))


def _with_mean(match: re.Match[str]) -> str:
    return f"{match[1]}{mean_of(parse_json(match[2]))}"


def _bar_line(text: str) -> MarkedLine | None:
    """tqdm shows a script's values after the rate."""
    bar = _BAR_WITH_VALUES.search(text)
    if not bar or not any(map(names_training, row := pairs(text[bar.end() :]))):
        return None
    label = text[: bar.start()]
    outer = _MARKER.search(label)
    marker = Marker("bar", int(bar[1]), int(bar[2]))
    return MarkedLine(marker, _marker(outer) if outer else None, is_evaluation_word(label), row)


def _next_marker(text: str, position: int) -> re.Match[str] | None:
    """One that only punctuation stands before."""
    match = _MARKER.search(text, position, position + 80)
    return match if match and not any(map(str.isalnum, text[position : match.start()])) else None


def _value(pair: re.Match[str]) -> float | None:
    whole = 100 if pair["percent"] else float(pair["whole"] or 1)
    return as_float(pair["value"]) / whole if whole else None


def _marker(match: re.Match[str]) -> Marker:
    if done := match["done"] or match["bare_done"]:
        return Marker("fraction", int(done), int(match["all"] or match["bare_all"]))
    word, total = match["word"].lower(), int(match["total"]) if match["total"] else None
    is_overall = (match["qualifier"] or "").lower() in ("global", "train") and word == "step"
    return Marker(_SPELLINGS.get(word, word), float(match["number"]), total, is_overall)


def _is_label(before: str) -> bool:
    """What loggers add, or a few words such as `[GRPO] Training`. Not the start of a sentence."""
    if may_precede_metrics(before.rstrip("{\"'")):
        return True
    return (
        len(before) < 100 and len(_PLAIN_WORD.findall(before)) <= 4 and not before.startswith(("│", "┃", "╭"))
    )
