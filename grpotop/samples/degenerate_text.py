"""Looks for signs of degenerate text that need no language model."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from grpotop.model.series import Ints, Mask
from grpotop.model.terms import Role
from grpotop.samples.joined_texts import JoinedTexts, Spans
from grpotop.samples.text import CHINESE_AND_JAPANESE, LONGEST_TOKEN, THAI_AND_LAO, WORD_CHARACTER, excerpt

_KOREAN = "\uac00-\ud7af"
_CYRILLIC = "\u0400-\u04ff"
_HEBREW = "\u0590-\u05ff"
_ARABIC = "\u0600-\u06ff"
_INDIC = "\u0900-\u0dff"
_LATIN_AND_GREEK = "\x00-\u03ff\u1e00-\u1eff"
_BROKEN_CHARACTER = "\ufffd"

# These are compiled on first use, since a large range of characters takes milliseconds.
_OTHER_SCRIPTS = (CHINESE_AND_JAPANESE, _KOREAN, _CYRILLIC, _HEBREW, _ARABIC, _INDIC, THAI_AND_LAO)
_ASCII_STRETCH = re.compile("[\x00-\x7f]+")
_LATIN_LETTER = re.compile("[A-Za-z]")
_LETTER = r"[^\W\d_]"
_WORD = re.compile(f"{_LETTER}+")
_CODE = re.compile(r"```|[;{]\s*\n|\w\(.*\)|\\[a-z]+\{")

# The values of the thresholds below are our own choice.

# Longer texts are cut to this length. They are judged in batches, to bound the size of the arrays.
_MOST_CHARACTERS = 3000
_TEXTS_PER_BATCH = 128
# A text is a loop if too few of its n-grams are distinct. Normal prose seldom repeats this many tokens.
_NGRAM_TOKENS = 6
_MIN_NGRAMS_FOR_LOOP = 8
_MAX_DISTINCT_NGRAM_SHARE = 0.55
# A prompt counts as written in Latin script if more than this share of its characters are Latin letters.
_LATIN_PROMPT_SHARE = 1 / 3
_MIN_WORDS_FOR_LANGUAGE = 8  # A shorter answer may be just a formula.
# A text this long is random words if over this share of its words are distinct. Real prose repeats words such
# as "the" and "of" far more often.
_MIN_RANDOM_WORDS = 60
_RANDOM_WORDS_DISTINCT_SHARE = 0.93
# A text is token soup if at least this share of its words are garbled.
_MIN_GARBLED_SHARE = 0.1
_MIN_GARBLED_SHARE_IN_CODE = 0.3  # Code has names such as `getName`.


def find_signals(completions: Sequence[str], prompts: Sequence[str]) -> dict[Role, list[bool]]:
    """Tell, for each sign of degenerate text, which of some completions show it."""
    found: dict[Role, list[bool]] = {role: [] for role in SIGNALS}
    for start in range(0, len(completions), _TEXTS_PER_BATCH):
        batch = slice(start, start + _TEXTS_PER_BATCH)
        joined = JoinedTexts([excerpt(text, _MOST_CHARACTERS) for text in completions[batch]])
        their_prompts = [excerpt(text, _MOST_CHARACTERS) for text in prompts[batch]]
        for role, detect in SIGNALS.items():
            found[role] += detect(joined, their_prompts).tolist()
    return found


# Repetition.


def _are_repetitive(completions: JoinedTexts, prompts: Sequence[str]) -> Mask:
    """Tell which completions repeat themselves, either as a whole or in their second half.

    `prompts` is unused. It is there because all the functions in `SIGNALS` have the same signature.
    """
    is_in_word = completions.matching(WORD_CHARACTER)
    is_mark = completions.matching(r"\S") & ~is_in_word
    tokens = completions.split(joining=is_in_word, alone=is_mark, longest=LONGEST_TOKEN)
    counts = completions.count(tokens)
    last_tokens = np.cumsum(counts) - 1
    tokens_left = last_tokens[tokens.text_indices] - np.arange(len(tokens.starts)) + 1

    ngram_ends = np.roll(tokens.ends, 1 - _NGRAM_TOKENS)
    ngrams = Spans(tokens.starts, ngram_ends, tokens.text_indices)
    is_whole = tokens_left >= _NGRAM_TOKENS
    is_in_second_half = tokens_left <= (counts - counts // 2)[tokens.text_indices]
    loops_as_a_whole = _are_loops(completions, ngrams.where(is_whole))
    return loops_as_a_whole | _are_loops(completions, ngrams.where(is_whole & is_in_second_half))


def _are_loops(completions: JoinedTexts, ngrams: Spans) -> Mask:
    """Tell which texts have enough n-grams to judge, few of which are distinct."""
    counts = completions.count(ngrams)
    has_few_distinct = completions.count_distinct(ngrams) < _MAX_DISTINCT_NGRAM_SHARE * counts
    return (counts >= _MIN_NGRAMS_FOR_LOOP) & has_few_distinct


# Token soup.


def _are_soup(completions: JoinedTexts, prompts: Sequence[str]) -> Mask:
    """Tell which completions are token soup: random words, or many words made of unrelated tokens."""
    is_letter = completions.matching(_LETTER)
    is_broken = completions.matching(_BROKEN_CHARACTER)
    words = completions.split(joining=is_letter, alone=is_broken)
    is_garbled = is_broken | _seams(completions, is_letter)
    garbled_counts = _count_garbled_words(completions, prompts, words, is_garbled)
    garbled_shares = garbled_counts / np.maximum(1, completions.count(words))

    is_soup = _are_random_words(completions, words) | (garbled_shares >= _MIN_GARBLED_SHARE_IN_CODE)
    for index in np.flatnonzero(garbled_shares >= _MIN_GARBLED_SHARE).tolist():
        if not _CODE.search(completions.texts[index]):
            is_soup[index] = True
    return is_soup


def _seams(completions: JoinedTexts, is_letter: Mask) -> Mask:
    """Mark where unrelated tokens were joined into a word: a change of case as in `theOf`, or of script."""
    is_lower = completions.matching("[a-z]")
    is_upper = completions.matching("[A-Z]")
    is_latin = is_lower | is_upper
    is_foreign = is_letter & ~completions.matching(f"[{_LATIN_AND_GREEK}]")
    changes_case = np.roll(is_lower, 1) & is_upper
    changes_script = (np.roll(is_latin, 1) & is_foreign) | (np.roll(is_foreign, 1) & is_latin)
    is_seam: Mask = changes_case | changes_script
    return is_seam


def _count_garbled_words(
    completions: JoinedTexts, prompts: Sequence[str], words: Spans, is_garbled: Mask
) -> Ints:
    """Count each completion's words that have a garbled character, and do not come from its prompt."""
    has_garbled_character = np.zeros(len(words.starts), bool)
    has_garbled_character[words.ends.searchsorted(np.flatnonzero(is_garbled), side="right")] = True
    suspects = words.where(has_garbled_character)
    # These languages put Latin letters directly beside their own, so only undecodable characters count.
    mixes_scripts = [bool(_other_scripts_in(prompt)) for prompt in prompts]
    counts = np.zeros(len(prompts), np.int64)
    for start, end, index in zip(suspects.starts, suspects.ends, suspects.text_indices, strict=True):
        word = completions.joined[start:end]
        if mixes_scripts[index]:
            counts[index] += word == _BROKEN_CHARACTER
        else:
            counts[index] += word not in prompts[index]
    return counts


def _are_random_words(completions: JoinedTexts, words: Spans) -> Mask:
    """Tell which long texts hardly ever repeat a word.

    A text with few spaces is excluded, because in a language such as Chinese each "word" is a whole clause.
    """
    counts = completions.count(words)
    are_mostly_distinct = completions.count_distinct(words) > _RANDOM_WORDS_DISTINCT_SHARE * counts
    are_random = (counts >= _MIN_RANDOM_WORDS) & are_mostly_distinct
    for index in np.flatnonzero(are_random).tolist():
        are_random[index] = completions.texts[index].count(" ") > counts[index] / 2
    return are_random


# Other scripts.


def _have_other_script(completions: JoinedTexts, prompts: Sequence[str]) -> Mask:
    return np.array(list(map(_has_other_script, completions.texts, prompts)))


def _has_other_script(completion: str, prompt: str) -> bool:
    """Tell whether a completion uses a script that its prompt does not, such as Chinese for English.

    Formulas and code use Latin letters in any language. Latin therefore counts as another script only if the
    prompt is mostly not Latin, and the completion has several words and no script but Latin.
    """
    answered_in = _other_scripts_in(completion)
    asked_in = _other_scripts_in(prompt)
    if answered_in:
        return not answered_in <= asked_in
    if not asked_in:
        return False
    is_latin_prompt = len(_LATIN_LETTER.findall(prompt)) > _LATIN_PROMPT_SHARE * len(prompt)
    return not is_latin_prompt and len(_WORD.findall(completion)) >= _MIN_WORDS_FOR_LANGUAGE


def _other_scripts_in(text: str) -> set[str]:
    """Return the scripts besides Latin that a text uses."""
    if text.isascii():
        return set()
    other_characters = _ASCII_STRETCH.sub("", text)
    return {script for script in _OTHER_SCRIPTS if re.search(f"[{script}]", other_characters)}


SIGNALS: dict[Role, Callable[[JoinedTexts, Sequence[str]], Mask]] = {
    Role.REPETITION: _are_repetitive,
    Role.TOKEN_SOUP: _are_soup,
    Role.OTHER_SCRIPT: _have_other_script,
}
"""The detector for each sign of degenerate text. Each takes some completions and their prompts."""
SIGNAL_NAMES = {
    Role.REPETITION: "repeated text",
    Role.TOKEN_SOUP: "token soup",
    Role.OTHER_SCRIPT: "another script",
    Role.DUPLICATES: "duplicates in a group",
}
