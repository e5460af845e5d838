"""The check on the completions' text."""

from collections.abc import Iterator

from msgspec import Struct

from grpotop.analysis.health.check import Advice, Draft, Witness, check
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.track import Track, episode_to_report, lasting_severity
from grpotop.analysis.windows import trailing_mean
from grpotop.formatting import percent
from grpotop.model.finding import Kind
from grpotop.model.terms import Role

_FEWEST_ROWS = 4
_WINDOW_ROWS = 5
# A fault is reported once its share of the completions has doubled, and has also risen by this much.
_LEAST_RISE = 0.2
# At this share a fault is reported even without a rise, unless the task may ask for it.
_OVERWHELMING_SHARE = 0.7
# The finding continues while the share is this much above its start, or is at least `_LASTING_SHARE`.
_LASTING_RISE = 0.1
_LASTING_SHARE = 0.5


class _TextFault(Struct, frozen=True):
    """One way in which completions go wrong, and the role of the curve that counts it."""

    role: Role
    description: str
    hint: str
    may_be_the_task: bool = False
    """Whether a task, such as translation, could ask for such text. Only a rise is then reported."""


_FAULTS = (
    _TextFault(Role.REPETITION, "repeat themselves", "See whether a reward pays for repetition."),
    _TextFault(Role.TOKEN_SOUP, "are token soup", "See whether they score as well as readable ones."),
    _TextFault(
        Role.OTHER_SCRIPT,
        "use a script that their prompt does not",
        "See whether any reward asks for one language.",
        may_be_the_task=True,
    ),
)


@check(
    Kind.DEGENERATE_TEXT,
    priority=85,
    companions={
        Kind.LENGTH_RUNAWAY,
        Kind.LENGTH_COLLAPSE,
        Kind.TRUNCATION_HIGH,
        Kind.TRUNCATION_RISING,
        Kind.ENTROPY_EXPLOSION,
        Kind.DEGENERATE_TEXT,
    },
)
def degenerate_text(evidence: Evidence) -> Iterator[Draft]:
    """Find completions that have begun to loop, to be token soup, or to change their script."""
    if not any(evidence.has(fault.role) for fault in _FAULTS):
        raise SkippedError("no completions were read")
    has_enough_rows = False
    for fault in _FAULTS:
        track = evidence.optional(fault.role)
        if track is not None and len(track) >= _FEWEST_ROWS:
            has_enough_rows = True
            yield from _rise_of_fault(fault, track)
    if not has_enough_rows:
        raise evidence.too_few_rows()


def _rise_of_fault(fault: _TextFault, track: Track) -> Iterator[Draft]:
    """Find a stretch in which far more completions had a fault than at the start, or most had it.

    `track` holds the share of each step's completions that have the fault.
    """
    width = min(_WINDOW_ROWS, len(track) // 2)
    start = float(track.values[:width].mean())
    share = trailing_mean(track.values, width)
    is_widespread = share >= max(start + _LEAST_RISE, 2 * start)
    if not fault.may_be_the_task:
        is_widespread |= share >= _OVERWHELMING_SHARE
    raised_share = start + _LASTING_RISE
    lasting_share = min(raised_share, _LASTING_SHARE)
    episodes = track.sustained(is_widespread, continues_while=share >= lasting_share)
    if not episodes:
        return

    episode = episode_to_report(episodes)
    level = episode.settled_level
    if level < raised_share:  # It was a burst, which had mostly passed by the episode's later half.
        level = episode.mean
    episode = episode.backdated_above(lasting_share, width)
    message = f"{episode.steps_text}, {percent(level, 2)} of completions {fault.description}"
    if level > raised_share:
        message += f", up from {percent(start, 2)}"
    yield Draft.of(
        episode,
        lasting_severity(episodes),
        message,
        Advice(f"Read them. {fault.hint}", told_by=(Witness.SAMPLES, Witness.SAMPLER_GAP)),
    )
