"""A line of a job's output: without the tags that were added to it, or made safe to show and pass on."""

import re
from typing import NamedTuple

from grpotop.credentials import without_credentials
from grpotop.formatting import printable

ACTOR_TAG = re.compile(r"\([^()]{0,80}pid=\d+[^()]{0,40}\)")
"""What Ray puts before each line of an actor."""
LEADING_BAR = re.compile(r".{0,200}?%\|[^|]*\| *[\d.]+\w?/[\d.]+\w? \[[^\]]*\] *")
"""A progress bar, which other text may follow on its line."""
_ESCAPE = re.compile(
    r"""\x1b(?: \[[0-?]*[ -/]*[@-~]          # Colours and cursor moves.
              | [\]P^_X][^\x07\x1b]*(?:\x07|\x1b\\)  # Titles, links and the clipboard.
              | [()][0-9A-B] | [78=>M] )""",
    re.VERBOSE,
)
# What is left of a colour once a copy has dropped its first byte, or spelled it out.
_COLOUR_RESIDUE = re.compile(r"(?:\^\[|\\x1b|[\\#]033|[\ufffd␛←])?\[\d{1,2}(?:;\d{1,3}){0,9}m")
_TAG = re.compile(
    rf"(?: (?P<actor>{ACTOR_TAG.pattern})"
    r"""  | (?P<raylet>\(raylet[^()]{0,40}\))
          | \[(?:rank|default)(?P<rank>\d{1,9})\]:
          # srun, pdsh and Docker Compose
          | (?P<task>\ {0,3}\d{1,5}: | [a-z][\w.-]{0,40}\d: | \d+(?:\.\d+){3}: | [\w.-]{1,40}\ +\|)(?=\ )
          | (?P<logger>(?:ERROR|WARNING|INFO)\ \d\d-\d\d\ [\d:]{8}\ \[?[\w./]+\.py:\d+\])  # vLLM
          | (?:[A-Z][a-z]{2}\ +\d\d?\ |[\d-]{10}[T\ ])\d\d:\d\d:\d\d[.,\d]*Z?(?=\ )  # ts, and Kubernetes
          | \d+\.\ds\ \d+(?=\ )  # Kaggle
        )\ ?""",
    re.VERBOSE,
)
_REPEATED = re.compile(r"\s*\[repeated \d+x across cluster\].*")


class Untagged(NamedTuple):
    text: str
    speaker: str
    """The tags that tell one process's lines from another's. Empty for the job's main process."""
    rank: int | None
    from_worker: bool
    """Whether it was copied from a Ray actor or a vLLM engine, or went through a logger."""


def without_escapes(text: str) -> str:
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    return _COLOUR_RESIDUE.sub("", text) if "[0m" in text else text


def untagged(text: str) -> Untagged:
    """A line without what launchers and other programs put round it."""
    speaker, rank, from_worker = "", None, False
    while tag := _TAG.match(text):
        text = text[tag.end() :]
        speaker += tag["actor"] or tag["rank"] or tag["task"] or ""
        rank = int(tag["rank"]) if tag["rank"] else rank
        from_worker |= bool(tag["actor"] or tag["raylet"] or tag["logger"])
    return Untagged(without_repeat_count(text).rstrip(), speaker, rank, from_worker)


def without_repeat_count(text: str) -> str:
    return _REPEATED.sub("", text) if "[repeated " in text else text


def safe_line(text: str) -> str:
    """Remove a line's escapes and mask its credentials. An escape could stand in the middle of a key."""
    return printable(without_credentials(without_escapes(text)).expandtabs(4))
