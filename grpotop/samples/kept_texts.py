"""Chooses which of a step's completions are kept as text, in bounded memory."""

from msgspec import Struct, field

from grpotop.model.sample import Sample
from grpotop.samples.groups import group_key
from grpotop.samples.text import CHARACTERS_FOR_PHRASES, excerpt

# The values of the thresholds below are our own choice.

# At least this many groups are kept, however long their texts are.
_MIN_GROUPS = 3
# A group's size is unknown when its first sample arrives, so its characters are estimated with this size.
_USUAL_GROUP_SIZE = 8
# A group stops growing at either limit, so only the first few of a group's long transcripts are kept.
_MAX_COMPLETIONS_PER_GROUP = 16
_MAX_CHARACTERS_PER_GROUP = 64_000  # Of long transcripts, only a group's first few are kept.


class KeptText(Struct, frozen=True):
    """A completion that is kept for text analysis, with its prompt, its group's key and its advantage."""

    completion: str
    prompt: str
    group: int
    advantage: float


class KeptCompletion(Struct, frozen=True):
    row: int
    """The sample's index among the step's samples."""
    text: str
    is_cut: bool


class KeptGroup(Struct):
    prompt: str
    random_rank: int
    """A hash that serves as a repeatable random number. The groups with the lowest ranks are kept."""
    estimated_characters: int
    """The expected length of the whole group's text, estimated from its first sample."""
    completions: list[KeptCompletion] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        characters = sum(len(completion.text) for completion in self.completions)
        return len(self.completions) >= _MAX_COMPLETIONS_PER_GROUP or characters >= _MAX_CHARACTERS_PER_GROUP


class TextKeeper:
    """Keeps the text of a random selection of groups.

    Whole groups are kept, so that completions with and without a phrase can be compared on the same prompt.
    The selection is random because a dump may be sorted by data source, so its first groups are not typical.
    """

    def __init__(self, wanted_characters: int) -> None:
        """Keep just enough groups to make up `wanted_characters`, or none if that is 0."""
        self.groups: dict[int, KeptGroup] = {}
        self._wanted_characters = wanted_characters
        self._estimated_characters = 0
        self._seen_keys: set[int] = set()

    def may_keep(self, key: int) -> bool:
        """Tell whether it is worth offering a sample of the group with this key."""
        if key in self.groups:
            return not self.groups[key].is_full
        return self._wanted_characters > 0 and key not in self._seen_keys

    def offer(self, sample: Sample, key: int, row: int) -> None:
        """Keep a sample's completion if its group is selected and not full. `key` is the group's key."""
        if key not in self._seen_keys:
            self._seen_keys.add(key)
            self._add_group(sample, key)
            self._drop_spare_groups()
        group = self.groups.get(key)
        if group and not group.is_full:
            text = excerpt(sample.completion, CHARACTERS_FOR_PHRASES)
            is_cut = len(sample.completion) > CHARACTERS_FOR_PHRASES
            group.completions.append(KeptCompletion(row, text, is_cut))

    def _add_group(self, first: Sample, key: int) -> None:
        prompt = excerpt(first.prompt, CHARACTERS_FOR_PHRASES)
        characters_each = min(len(first.completion), CHARACTERS_FOR_PHRASES)
        estimated_characters = len(prompt) + _USUAL_GROUP_SIZE * characters_each
        random_rank = group_key(f"{key}{first.completion}")
        self.groups[key] = KeptGroup(prompt, random_rank, estimated_characters)
        self._estimated_characters += estimated_characters

    def _drop_spare_groups(self) -> None:
        """Drop the groups with the highest ranks, as long as the remaining groups have enough text."""
        while len(self.groups) > _MIN_GROUPS and self._estimated_characters > self._wanted_characters:
            last_key = max(self.groups, key=lambda key: self.groups[key].random_rank)
            characters_left = self._estimated_characters - self.groups[last_key].estimated_characters
            if characters_left < self._wanted_characters:
                return
            del self.groups[last_key]
            self._estimated_characters = characters_left
