"""The check on the completions' text. `docs/findings.md` gives every threshold's source."""

from collections.abc import Iterator

from grpotop.analysis.health.advice import Advice, Draft
from grpotop.analysis.health.evidence import Evidence, SkippedError, Track, from_onset, most_telling
from grpotop.analysis.health.windows import episodes, trailing_mean
from grpotop.formatting import percent
from grpotop.model.finding import Kind, Severity
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_SIGNS = {
    Role.REPETITION: ("repeat themselves", "Penalise repetition, and see which reward pays for it."),
    Role.TOKEN_SOUP: ("are token soup", "Nothing in the reward asks for readable text."),
    Role.OTHER_SCRIPT: (
        "use a script that their prompt does not",
        "Add a reward for keeping to one language.",
    ),
}
_WIDTH = 5


def degenerate_text(evidence: Evidence) -> Iterator[Draft]:
    if not any(map(evidence.has, _SIGNS)):
        raise SkippedError("no completions were read")
    tracks = {role: track for role in _SIGNS if (track := evidence.maybe(role)) and len(track) >= 4}
    if not tracks:
        raise evidence.too_few()
    for role, track in tracks.items():
        if draft := _finding(track, role):
            yield draft


def _finding(track: Track, role: Role) -> Draft | None:
    width = min(_WIDTH, len(track) // 2)
    share, start = trailing_mean(track.values, width), float(track.values[:width].mean())
    is_bad = (share >= start + 0.2) & (share >= 2 * start)
    if role is not Role.OTHER_SCRIPT:  # A task may ask for another language, but not for loops or soup.
        is_bad |= share >= 0.7
    if not (found := episodes(is_bad, share >= min(0.5, start + 0.1))):
        return None
    episode = most_telling(track, found)
    level, (what, remedy) = track.settled(episode), _SIGNS[role]
    level = track.mean(episode) if level < start + 0.1 else level
    episode = from_onset(track, episode, width, min(0.5, start + 0.1))
    message = f"From step {track.step(episode.first)}, {percent(level, 2)} of completions {what}"
    severity = track.severity(found)
    return track.finding(
        Kind.DEGENERATE_TEXT,
        severity,
        episode,
        message + (f", up from {percent(start, 2)}" if level > start + 0.1 else ""),
        Advice(
            f"Read them. {remedy}",
            higher=(Knob.KL_WEIGHT,) if severity > Severity.NOTE else (),
            not_higher=(Knob.LENGTH_CAP, Knob.LEARNING_RATE, Knob.TEMPERATURE),
        ),
    )
