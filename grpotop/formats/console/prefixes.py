"""The one grammar of what launchers, log collectors and loggers put before a console's lines.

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
"""No stack of prefixes is longer. This also bounds the work that a long line can cause. Our own choice."""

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
# A host's name is told from a word by a digit or a hyphen, and from a script's by its ending.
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
# This is for prefixes that add no space of their own, so that one which indents the line stays.
_TIGHT_END = r"""(?:\ (?=[^\s'"]))?"""

_PREFIX = re.compile(
    rf"""(?=\S|\ {{1,4}}\d) (?:  # For speed, this rules out most indented lines at once.

    # Each kind of prefix has a group, by which `lastgroup` tells it. These first ones have none, since
    # they say nothing about who wrote the line.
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
"""These have no fixed form, so they may also match the script's own first words."""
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
# A level or a source line shows a logger, except as Google Cloud and Airflow put them before every line.
_LOGGER_SIGN = re.compile(r"(?<!\} )\b(?:INFO|WARNING)\b(?!\t)|\.py:\d+(?![\d}])")
_ANY_TIME = re.compile(r"\d\d:\d\d:\d\d|\d{4}[-/]\d\d")
_LOGGER_HEADER = re.compile(r"^.{0,80}?\b(?:INFO|DEBUG)\b\]?(?: *[-|:])?(?: ?[\w.:<>]+:\d+ -)? ?")
_LONGEST_LOGGER_MESSAGE = 200  # This much of one may come before its metrics. Our own choice.


class Line(NamedTuple):
    """A line of a console, with its prefixes taken off and understood."""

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
        """Lines with the same speaker come from one process, in order."""
        return self.machine + self.process


def cleaned(text: str) -> str:
    """Remove colours, the zeros that a network file system leaves, and Ray's count of repeats."""
    text = without_escapes(text).strip("\ufeff\0")
    if "[repeated " in text:
        return _REPEAT_COUNT.sub("", text).rstrip()
    return text


def without_prefixes(text: str, opening: bytes = b"") -> Line:
    """Take the prefixes off a line. The indentation that follows them stays.

    A launcher puts its prefix only after a line feed. So text that follows a carriage return needs the
    `opening` of its whole line, as `opening_after` gives it, to know its machine.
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
        if not prefix or _is_scripts_own(prefix):
            return
        yield prefix
        position = prefix.end()


def _names_a_machine(kind: str, name: str) -> bool:
    """Tell a machine's name from a label such as `[GRPO]`, which a script puts before only some lines."""
    return kind != "label" or bool(_NUMBERED_NAME.fullmatch(name))


def _is_scripts_own(prefix: re.Match[str]) -> bool:
    """Tell whether what looks like a prefix is the script's own, as `[step12]` and `[prompt]` are."""
    if prefix.lastgroup not in _FREE_NAME_GROUPS:
        return False
    return bool(_SAMPLE_MARKER.match(prefix.string, prefix.start())) or _has_meaning(prefix[prefix.lastgroup])


@lru_cache(maxsize=1024)
def _has_meaning(name: str) -> bool:
    """Tell whether a name is an exception's, gives a step as `step12` does, or marks an evaluation."""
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
    """Return the first bytes of the line that is open after `data`, given those from before `data`."""
    line_start = data.rfind(b"\n") + 1
    if line_start:
        return data[line_start : line_start + _LONGEST_PREFIX]
    return opening + data[: _LONGEST_PREFIX - len(opening)]


def without_prefixes_or_bar(text: str, opening: bytes = b"") -> Line:
    """Do as `without_prefixes`, and also remove a progress bar onto whose end the text was printed."""
    line = without_prefixes(text, opening)
    rest = text_after_bar(line.text)
    if rest is None:
        return line
    # What stands between a carriage return and the bar is the bar's own label, whatever it looks like.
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
    """Cut a line short where Ray has written another line into it."""
    return _ACTOR_TAG.split(text, maxsplit=1)[0].rstrip()


def without_logger_header(text: str) -> str:
    """Remove what Python's logging puts before a message, such as `train - INFO - `."""
    return _LOGGER_HEADER.sub("", text)


def is_only_prefixes(text: str) -> bool:
    """Tell whether some text has nothing but prefixes and labels in brackets."""
    return not _BRACKETS.sub("", without_prefixes(text).text).strip()


def may_precede_metrics(before: str) -> bool:
    """Tell whether metrics that follow this text were printed by the trainer, and not quoted by a model.

    They may follow prefixes, a progress bar, or the start of a logger's message.
    """
    if not before:
        return True
    before = before[-_LONGEST_PREFIX:]
    words = _BRACKETS.sub("", without_prefixes_or_bar(before).text).strip()
    # Ray's tag counts wherever it stands, as it may follow a killed job's partial line.
    if not words or _ENDS_IN_ACTOR_TAG.search(before):
        return True
    return _is_from_a_logger(before, words)


def _is_from_a_logger(text: str, words: str) -> bool:
    """Tell whether some text begins a logger's message. `words` is what it has besides prefixes."""
    if len(words) > _LONGEST_LOGGER_MESSAGE or "{" in words or "}" in words:
        return False
    if _LOGGER_SIGN.search(text):
        return True
    # A time alone may be a collector's, which stands before a model's sentences too.
    is_label = " " not in words or words.endswith((":", "|", "-", ">", "="))
    return is_label and bool(_ANY_TIME.search(text))
