"""Chooses which of a step's completions are kept as text, in bounded memory."""

from dataclasses import dataclass, field

from grpotop.model.sample import Sample
from grpotop.samples.groups import group_key
from grpotop.samples.text import CHARACTERS_FOR_PHRASES, excerpt

# All are our own choice.
_FEWEST_GROUPS = 3
_USUAL_GROUP_SIZE = 8
_LARGEST_GROUP = 16
_CHARACTERS_A_GROUP = 64_000  # Of long transcripts, only a group's first few are kept.


@dataclass(frozen=True)
class KeptCompletion:
    row: int
    """Its place among the step's samples."""
    text: str
    advantage: float | None
    is_cut: bool


@dataclass
class KeptGroup:
    prompt: str
    lot: int
    """A hash of its text, which serves as a random number. The groups with the lowest lots stay."""
    planned_characters: int
    """What the whole group is expected to take, going by its first sample."""
    completions: list[KeptCompletion] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        characters = sum(len(completion.text) for completion in self.completions)
        return len(self.completions) >= _LARGEST_GROUP or characters >= _CHARACTERS_A_GROUP


class TextKeeper:
    """Keeps whole groups, so that a phrase can be weighed within its group.

    They are drawn by lot, as a dump may be sorted by its source and its first groups would then mislead.
    """

    def __init__(self, wanted_characters: int) -> None:
        """Keep just enough groups to make up `wanted_characters`, or none if that is 0."""
        self.groups: dict[int, KeptGroup] = {}
        self._wanted_characters = wanted_characters
        self._planned_characters = 0
        self._seen_keys: set[int] = set()

    def offer(self, sample: Sample, key: int, row: int) -> None:
        """Keep a sample's completion if its group, whose key is given, has been drawn and has room."""
        if not self._wanted_characters:
            return
        if key not in self._seen_keys:
            self._seen_keys.add(key)
            self._add_group(sample, key)
            self._drop_spare_groups()
        group = self.groups.get(key)
        if group and not group.is_full:
            text = excerpt(sample.completion, CHARACTERS_FOR_PHRASES)
            is_cut = len(sample.completion) > CHARACTERS_FOR_PHRASES
            group.completions.append(KeptCompletion(row, text, sample.advantage, is_cut))

    def _add_group(self, first: Sample, key: int) -> None:
        prompt = excerpt(first.prompt, CHARACTERS_FOR_PHRASES)
        characters_each = min(len(first.completion), CHARACTERS_FOR_PHRASES)
        planned_characters = len(prompt) + _USUAL_GROUP_SIZE * characters_each
        lot = group_key(f"{key}{first.completion}")
        self.groups[key] = KeptGroup(prompt, lot, planned_characters)
        self._planned_characters += planned_characters

    def _drop_spare_groups(self) -> None:
        """Drop the groups with the highest lots, for as long as the rest have enough text."""
        while len(self.groups) > _FEWEST_GROUPS and self._planned_characters > self._wanted_characters:
            loser = max(self.groups, key=lambda key: self.groups[key].lot)
            characters_left = self._planned_characters - self.groups[loser].planned_characters
            if characters_left < self._wanted_characters:
                return
            del self.groups[loser]
            self._planned_characters = characters_left
