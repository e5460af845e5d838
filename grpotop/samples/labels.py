"""Makes short labels for prompts, from the part of each prompt that differs from the others."""

import re
from collections.abc import Sequence

from grpotop.collecting import shared_length
from grpotop.model.sample import Sample, Turn

_SPEAKER = re.compile(r"^(?:<\|im_start\|>)?(system|user|assistant)$\n?", re.MULTILINE)

# The values of the thresholds below are our own choice.

# A long prompt is cut to a tail of between these two numbers of characters.
_LONGEST_LABEL = 600
_SHORTEST_CUT_LABEL = 40
# A shared prefix or suffix of up to this many words, such as "What is", is kept because it aids reading.
_MOST_SHARED_WORDS_KEPT = 6


def spoken_prompt(sample: Sample) -> Sequence[Turn]:
    """Return a prompt's turns, splitting it if it is a chat template decoded to plain text.

    In such a text each speaker has a line of its own, which is `user` or `<|im_start|>user`, for example.
    """
    if len(sample.prompt_turns) != 1 or not _SPEAKER.match(sample.prompt):
        return sample.prompt_turns
    _, *speakers_and_texts = _SPEAKER.split(sample.prompt)
    speakers = speakers_and_texts[::2]
    texts = [text.strip().removesuffix("<|im_end|>") for text in speakers_and_texts[1::2]]
    return [Turn(speaker, text) for speaker, text in zip(speakers, texts, strict=True) if text]


def prompt_label(sample: Sample) -> str:
    """Return the last user message, or a plain-text prompt, on one line and cut to its tail if long."""
    said_by_user = [turn.text for turn in spoken_prompt(sample) if turn.label == "user"]
    text = said_by_user[-1] if said_by_user else sample.prompt
    return " ".join(_tail_of(text.strip()).split())


def distinct_parts(labels: Sequence[str]) -> list[str]:
    """Remove a long prefix and a long suffix that all the labels share, such as a prompt template."""
    if len(set(labels)) < 2:
        return list(labels)
    word_lists = [label.split(" ") for label in labels]
    leading = _count_shared_first_words(word_lists)
    trailing = _count_shared_first_words([words[leading:][::-1] for words in word_lists])
    if trailing > _MOST_SHARED_WORDS_KEPT:
        word_lists = [words[:-trailing] for words in word_lists]
    if leading > _MOST_SHARED_WORDS_KEPT:
        return ["… " + " ".join(words[leading:]) for words in word_lists]
    return [" ".join(words) for words in word_lists]


def _tail_of(text: str) -> str:
    """Return the end of a long text, starting at a line break if possible.

    Cutting at a line break lets `distinct_parts` recognise the lines that all prompts share.
    """
    if len(text) <= _LONGEST_LABEL:
        return text
    earliest_start = len(text) - _LONGEST_LABEL
    line_start = text.find("\n", earliest_start, len(text) - _SHORTEST_CUT_LABEL)
    if line_start == -1:
        return text[earliest_start:]
    return text[line_start:]


def _count_shared_first_words(word_lists: Sequence[Sequence[str]]) -> int:
    return min(shared_length(word_lists[0], other) for other in word_lists)
