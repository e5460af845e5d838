"""Chooses which of a step's completions are kept as text, in bounded memory."""

from dataclasses import dataclass, field
from typing import NamedTuple

from grpotop.model.sample import Sample
from grpotop.samples.step import group_key
from grpotop.samples.text import CHARACTERS_FOR_PHRASES, excerpt

# All are our own choice.
_FEWEST_GROUPS, _USUAL_GROUP_SIZE, _LARGEST_GROUP = 3, 8, 16
_CHARACTERS_A_GROUP = 64_000  # Of long transcripts, only a group's first few are kept.


class KeptCompletion(NamedTuple):
    row: int
    """Its place among the step's samples."""
    text: str
    advantage: float | None
    is_cut: bool


@dataclass
class KeptGroup:
    prompt: str
    lot: int
    """Drawn from its text. The groups with the lowest lots stay."""
    planned_characters: int
    completions: list[KeptCompletion] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        characters = sum(len(one.text) for one in self.completions)
        return len(self.completions) >= _LARGEST_GROUP or characters >= _CHARACTERS_A_GROUP


class TextKeeper:
    """Keeps whole groups, so that a phrase can be weighed within its group.

    They are drawn by lot, as a dump may be sorted by its source and its first groups would then mislead.
    """

    def __init__(self, most_characters: int) -> None:
        self.groups: dict[int, KeptGroup] = {}
        self._most_characters = most_characters
        self._planned_characters = 0
        self._seen: set[int] = set()

    def offer(self, sample: Sample, key: int, row: int) -> None:
        if self._most_characters and key not in self._seen:
            self._seen.add(key)
            self._admit(sample, key)
        group = self.groups.get(key)
        if group and not group.is_full:
            text = excerpt(sample.completion, CHARACTERS_FOR_PHRASES)
            is_cut = len(sample.completion) > CHARACTERS_FOR_PHRASES
            group.completions.append(KeptCompletion(row, text, sample.advantage, is_cut))

    def _admit(self, first: Sample, key: int) -> None:
        prompt = excerpt(first.prompt, CHARACTERS_FOR_PHRASES)
        planned = len(prompt) + _USUAL_GROUP_SIZE * min(len(first.completion), CHARACTERS_FOR_PHRASES)
        self.groups[key] = KeptGroup(prompt, group_key(f"{key}{first.completion}"), planned)
        self._planned_characters += planned
        while len(self.groups) > _FEWEST_GROUPS and self._planned_characters > self._most_characters:
            loser = max(self.groups, key=lambda one: self.groups[one].lot)
            if self._planned_characters - self.groups[loser].planned_characters < self._most_characters:
                return
            self._planned_characters -= self.groups.pop(loser).planned_characters
