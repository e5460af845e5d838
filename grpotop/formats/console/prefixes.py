"""Parses the prefixes that launchers, log collectors and loggers put before a console's lines.

Rows, progress bars, endings and the console view all read a line through this module. Prefixes may be stacked
in any order, as when `kubectl` shows the output of `torchrun`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from grpotop.console_text import without_escapes
from grpotop.interpret.vocabulary import COUNTER_OF_WORD, EVALUATION_WORDS, is_evaluation_word, may_be_step
from grpotop.trainers.recognition import CONSOLE_SYNTAXES

_LONGEST_PREFIX = 600
"""The most characters that a line's prefixes may take, which limits the work per line. Our own choice."""

_DATE = r"""(?: (?:[A-Z][a-z]{2},?\ )?                        # Mon
                (?: \d{2,4}[-/.]\d\d(?:[-/.]\d{2,4})? | \d{8}  # 2026-03-02, 03/02 or 20260302
                  | [A-Z][a-z]{2}\ {1,2}\d\d?(?:,?\ \d{4})?    # Mar 2
                  | \d\d?[ /-][A-Z][a-z]{2}[ /-]\d{4} )        # 2 Mar 2026
                (?:[T_ :-]|,\ ) )"""
_ZONE = r"(?: Z | \ ?[-+]\d\d:?\d\d | \ (?:UTC|GMT|CES?T|[A-Z][SD]T|[AP]M)\b )"
_YEAR = r"(?: \ 20\d\d(?=[\] ]|:\ |$) )"
_UNIX_TIME = r"1\d{9}(?:\d{3}|\.\d{1,9})?"
_TIME = rf"(?: {_DATE}? \d\d?:\d\d:\d\d (?:[.,]\d{{1,9}})? {_ZONE}{{0,2}} {_YEAR}? | {_UNIX_TIME} )"
_UPTIME = r"\ *\d+\.\d{6}"
_AFTER_A_TIME = r"(?<=[\dZ][ \t])"
_LEVEL = r"(?:DEBUG|INFO|WARNING|ERROR)"

# Kubernetes ends a pod's name with a number, or with five characters that include no vowel.
_POD = r"[a-z][a-z\d-]{0,60}-(?:\d+|(?=[a-z]{0,4}\d)[a-z\d]{5}|[b-df-hj-np-tv-xz]{5})"
# A host name needs a digit or a hyphen, unlike an ordinary word. `_DOMAIN` rules out script names.
_HOST_NAME = r"""(?=[A-Za-z_]{1,60}[\d-])
    (?: [\w-]{1,60}\d | [a-z]{1,30}\d[a-z\d]{0,20} | [a-z][a-z\d]{0,30}-[a-z\d-]{1,60} )"""
_DOMAIN = r"(?:\.[a-z\d-]{1,30}){0,6} (?<!\.py)(?<!\.sh)"
_HOST = rf"(?: {_HOST_NAME}{_DOMAIN} | \d{{1,3}}(?:\.\d{{1,3}}){{3}} | localhost | master | head | worker )"
_NO_GLOG = r"(?![IWEF]\d{4}\ )"  # torch begins a message with its level and the date, as in `E0302`.
_CONTAINER_ID = r"(?=[a-f]{0,11}\d)(?=\d{0,11}[a-f])[\da-f]{8,12}"
_MEANINGFUL_WORD = rf"(?:{'|'.join((*COUNTER_OF_WORD, *sorted(EVALUATION_WORDS)))}):?\ "
_NO_LONE_NUMBER = r"(?![-+]?[\d.e-]+%?(?:,|$))"  # `top1: 0.5` is a metric.
# A container's or a program's name may follow a host's. The `srun` of `srun: error:` belongs to the message.
_PROGRAM = rf"(?: \ (?!{_MEANINGFUL_WORD})[a-z][a-z\d-]{{0,40}} (?::(?=\ {_NO_LONE_NUMBER}(?!error:)))? )"

# A row of a drawn table begins with a `|` too, but it also ends in one.
_SEPARATOR = r"(?: : | \ \|\|?(?!.*\|$) | \ - | \ > )?"
_END = r"(?:[ \t]|$)"
_END_OF_TAG = rf"{_SEPARATOR} (?:{_END}|(?<=\])(?=\[))"
# Ends a prefix that may add no space of its own. A space that could be the line's indentation is kept.
_TIGHT_END = r"""(?:\ (?=[^\s'"]))?"""

_PREFIX = re.compile(
    rf"""(?=\S|\ {{1,4}}\d) (?:  # For speed, this rules out most indented lines at once.

    # Each kind of prefix has a named group, so `lastgroup` gives the kind. Times and log levels have no
    # group, since they do not identify the writer of the line.
      (?: {_TIME} | \[{_TIME}\] | \[{_UPTIME}\] | {_UPTIME} ) {_END_OF_TAG} # ts, journald and Kubernetes
    | std(?:out|err)\ [FP]{_END}                                            # Container runtimes
    | \d+\.\ds\ \d+{_END}                                                   # Kaggle
    | (?:[^\t]{{1,60}}\t){{2}}(?=\d{{4}}-\d\d-\d\dT)                        # GitHub Actions
    | {_LEVEL}\ *\|(?:\ [\w.:<>]+:\d+\ -)?{_END}                            # loguru
    | {_LEVEL}\s+(?=\d{{4}}-\d\d-)                                          # Google Cloud
    | \{{[\w.]+\.py:\d+\}}\ {_LEVEL}\ -{_END}                               # Airflow

    # A process within the job.
    | \[rank(?P<rank>\d{{1,9}})\]:\ ?                                       # torch
    | (?P<actor>\((?:[^()]{{0,80}}[^(),]\ )?pid=\d+[^()]{{0,40}}\))\ ?      # Ray, and vLLM's engines
    | (?P<relay>\(raylet[^()]{{0,40}}\)                                     # Ray's daemon, and vLLM's logger
              | {_LEVEL}\ \d\d-\d\d\ [\d:]{{8}}\ \[?[\w./]+\.py:\d+\])\ ?

    # The machine, pod or task whose output this is.
    | (?P<task>\[[\w,:.-]{{1,60}}\](?=<std) | \[(?:default)?\d{{1,5}}\](?=:))
      (?:<std(?:out|err)>)?:{_TIGHT_END}                                    # mpirun, and torchrun --tee
    | (?P<source>\([^()]{{1,80}},\ pid=\d+[^()]{{0,40}}\)                   # SkyPilot
               | \[pod/[\w./-]{{1,200}}\]                                   # kubectl
               | (?:[\w.-]{{1,64}}\ )?[\w./@-]{{1,64}}\[[\w.]{{1,20}}\]:    # journald
               | \ {{0,3}}\d{{1,5}}:(?=\ )                                  # srun
               | [a-z][\w-]{{0,40}}/\d{{1,4}}(?=\ )                         # TorchX
               | {_AFTER_A_TIME}(?=\S*\d)[\w.-]{{1,99}}/[\w./-]{{1,99}}     # CloudWatch
               | (?<=\]\ ){_CONTAINER_ID}                                   # Determined
               | \[(?i:rank|node|worker|task|gpu)\ \d+(?:/\d+)?\]:?         # A script's own wrapper
               | <{_HOST}> | \({_HOST}\)
      ) {_END}
    | (?P<host>{_HOST}) (?:[:>]\ |\t) {_NO_LONE_NUMBER}                     # pdsh and GNU parallel
    | (?P<service>[\w.@-]{{1,80}})\ +\|{_END}                               # Docker Compose
    | (?P<pod>{_POD} | {_AFTER_A_TIME}{_NO_GLOG}{_HOST}) {_PROGRAM}? {_END} # stern and syslog
    | \[(?P<label>\w[\w./@:|=-]{{0,120}})\] {_END_OF_TAG}                   # Any name in brackets
    )""",
    re.VERBOSE,
)
_FREE_NAME_GROUPS = ("host", "service", "pod", "label")
"""These kinds of prefix have no fixed form, so they may also match the first words of a message."""
_NUMBERED_NAME = re.compile(rf"{_POD}|[a-z]*=?\d+")
_EXCEPTION = re.compile(r"Error|Exception|\.error")
_FRACTION = re.compile(r"\d+/\d+")
_WORD_AND_NUMBER = re.compile(r"(?P<word>[A-Za-z_]+?)[_:=]?[\d/]+")
_SAMPLE_MARKER = re.compile(
    "|".join(
        f"{syntax.sample_start}|{syntax.sample_end}" for syntax in CONSOLE_SYNTAXES if syntax.sample_start
    )
)
_REPEAT_COUNT = re.compile(r"\[repeated \d+x across cluster\].*")
_LEADING_BAR = re.compile(r".{0,200}?%\|[^|]{0,900}\| *[\d.]+\w?/[\d.]+\w? \[[^\]]{0,900}\] *")

_ACTOR_TAG = re.compile(r"\([^()]{0,80}pid=\d+[^()]{0,40}\)")
_ENDS_IN_ACTOR_TAG = re.compile(r" pid=\d+[^()]{0,40}\) $")
_BRACKETS = re.compile(r"\[[^\[\]]{1,60}\]:?")
# A log level or a source line identifies a logger's message. The lookarounds exclude the forms that Google
# Cloud and Airflow put before every line, whoever printed it.
_LEVEL_OR_SOURCE_LINE = re.compile(r"(?<!\} )\b(?:INFO|WARNING)\b(?!\t)|\.py:\d+(?![\d}])")
_ANY_TIME = re.compile(r"\d\d:\d\d:\d\d|\d{4}[-/]\d\d")
_LOGGER_HEADER = re.compile(r"^.{0,80}?\b(?:INFO|DEBUG)\b\]?(?: *[-|:])?(?: ?[\w.:<>]+:\d+ -)? ?")
# The most characters of a logger's message that may come before its metrics. Our own choice.
_LONGEST_LOGGER_MESSAGE = 200


class Line(NamedTuple):
    """A console line without its prefixes, and what those prefixes said about its writer."""

    text: str
    machine: str = ""
    """The host, pod or task that a launcher says it came from."""
    process: str = ""
    """The rank or the Ray actor that wrote it. This is empty for a machine's main process."""
    rank: int | None = None
    from_worker: bool = False
    """Whether it was copied from a Ray actor or a vLLM engine, or went through vLLM's logger."""

    @property
    def speaker(self) -> str:
        """Identifies the process that wrote the line. Lines with the same speaker are in their true order."""
        return self.machine + self.process


def cleaned(text: str) -> str:
    """Remove escape codes, NUL bytes left by a network file system, and Ray's `[repeated 3x ...]`."""
    text = without_escapes(text).strip("\ufeff\0")
    if "[repeated " in text:
        return _REPEAT_COUNT.sub("", text).rstrip()
    return text


def without_prefixes(text: str, opening: bytes = b"") -> Line:
    """Remove the prefixes from a line, and parse them. Indentation after the prefixes is kept.

    A launcher writes its prefix only after a line feed. For text that follows a carriage return, pass the
    first bytes since the last line feed as `opening` (see `opening_after`), which name the machine.
    """
    text = cleaned(text).rstrip("\r\n")
    machine = ""
    process = ""
    rank = None
    from_worker = False
    end = 0
    for prefix in _prefixes_of(text):
        end = prefix.end()
        kind = prefix.lastgroup
        if kind == "rank":
            rank = int(prefix[kind])
            process += f"{rank} "
        elif kind == "actor":
            from_worker = True
            process += f"{prefix[kind]} "
        elif kind == "relay":
            from_worker = True
        elif kind and _names_a_machine(kind, prefix[kind]):
            machine += f"{prefix[kind].strip()} "
    return Line(text[end:].rstrip(), _machine_in(opening) or machine, process, rank, from_worker)


def _prefixes_of(text: str) -> Iterator[re.Match[str]]:
    position = 0
    while position < _LONGEST_PREFIX:
        prefix = _PREFIX.match(text, position)
        if not prefix or _is_part_of_message(prefix):
            return
        yield prefix
        position = prefix.end()


def _names_a_machine(kind: str, name: str) -> bool:
    """Tell a machine's name from a label such as `[GRPO]`, which a script puts before only some lines."""
    return kind != "label" or bool(_NUMBERED_NAME.fullmatch(name))


def _is_part_of_message(prefix: re.Match[str]) -> bool:
    """Tell whether an apparent prefix was printed by the script itself, as `[step12]` and `[prompt]` are."""
    if prefix.lastgroup not in _FREE_NAME_GROUPS:
        return False
    return bool(_SAMPLE_MARKER.match(prefix.string, prefix.start())) or _is_meaningful_name(
        prefix[prefix.lastgroup]
    )


@lru_cache(maxsize=1024)
def _is_meaningful_name(name: str) -> bool:
    """Tell whether a name carries information, like `ValueError`, `12/500`, `step12` or `eval`."""
    if _FRACTION.fullmatch(name) or _EXCEPTION.search(name):
        return True
    counter = _WORD_AND_NUMBER.fullmatch(name)
    if counter:
        return may_be_step(counter["word"])
    return is_evaluation_word(name) and not _NUMBERED_NAME.fullmatch(name)


@lru_cache(maxsize=64)
def _machine_in(opening: bytes) -> str:
    """Return the machine that is named at the start of a line, before any carriage return."""
    if not opening:
        return ""
    return without_prefixes(opening.partition(b"\r")[0].decode(errors="replace")).machine


def opening_after(opening: bytes, data: bytes) -> bytes:
    """Return the first bytes of the unfinished line at the end of `data`.

    `opening` is the same thing for the text before `data`, and is extended if `data` has no line feed.
    """
    line_start = data.rfind(b"\n") + 1
    if line_start:
        return data[line_start : line_start + _LONGEST_PREFIX]
    return opening + data[: _LONGEST_PREFIX - len(opening)]


def without_prefixes_or_bar(text: str, opening: bytes = b"") -> Line:
    """Remove a line's prefixes, and also any progress bar that the text was printed after."""
    line = without_prefixes(text, opening)
    rest = text_after_bar(line.text)
    if rest is None:
        return line
    # After a carriage return, the text before the bar is the bar's own label, even if it looks like a host
    # name. Only `opening` then names the machine.
    machine = _machine_in(opening) if opening else line.machine
    line = without_prefixes(rest)
    return line._replace(machine=machine or line.machine)


def text_after_bar(text: str) -> str | None:
    """Return what follows the progress bar with which a line begins, or None if it begins with no bar."""
    if "%|" not in text:
        return None
    bar = _LEADING_BAR.match(text)
    return text[bar.end() :] if bar else None


def starts_with_prefix(text: str) -> bool:
    return bool(_PREFIX.match(text))


def before_other_actor(text: str) -> str:
    """Return the text before the first Ray actor tag, where Ray has written another line into this one."""
    return _ACTOR_TAG.split(text, maxsplit=1)[0].rstrip()


def without_logger_header(text: str) -> str:
    """Remove what Python's logging puts before a message, such as `train - INFO - `."""
    return _LOGGER_HEADER.sub("", text)


def is_only_prefixes(text: str) -> bool:
    """Tell whether some text has nothing but prefixes and labels in brackets."""
    return not _BRACKETS.sub("", without_prefixes(text).text).strip()


def may_precede_metrics(before: str) -> bool:
    """Tell whether metrics that follow `before` on a line were printed by the trainer.

    Real metrics follow only prefixes, a progress bar, or the start of a logger's message. After other text,
    such as `The log said `, they are probably quoted in a model's output.
    """
    if not before:
        return True
    before = before[-_LONGEST_PREFIX:]
    words = _BRACKETS.sub("", without_prefixes_or_bar(before).text).strip()
    # Ray's tag counts wherever it stands, as it may follow a killed job's partial line.
    if not words or _ENDS_IN_ACTOR_TAG.search(before):
        return True
    return _is_start_of_logger_message(before, words)


def _is_start_of_logger_message(text: str, words: str) -> bool:
    """Tell whether `text` is the start of a logger's message. `words` is `text` without its prefixes."""
    if len(words) > _LONGEST_LOGGER_MESSAGE or "{" in words or "}" in words:
        return False
    if _LEVEL_OR_SOURCE_LINE.search(text):
        return True
    # A timestamp alone is weak evidence, because log collectors put one before a model's sentences too. So
    # the remaining words must also look like a label, such as `trainer` or `train metrics:`.
    is_label = " " not in words or words.endswith((":", "|", "-", ">", "="))
    return is_label and bool(_ANY_TIME.search(text))
