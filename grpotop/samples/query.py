"""Matches samples against words and conditions, such as `accuracy=0 advantage>0 source=hard`."""

import math
import re
from collections.abc import Collection, Iterable

from msgspec import Struct

from grpotop.analysis.filters import Condition, conditions_in, matches
from grpotop.interpret.vocabulary import REWARD, without_reward_ending
from grpotop.model.sample import Extra, Sample
from grpotop.parsing import as_number

STEP = "step"
ADVANTAGE = "advantage"
_LENGTH = "length"
_TRUTH = "ground_truth"
_QUOTED_TEXT = re.compile(r'"([^"]*)"')
# A condition's name begins with a letter. So `<think>` and `2+2=4` are searched for as words.
_NAME = re.compile(r"[^\W\d][\w./-]*")
# A dump may hold 0.1 as a float32. Numbers are rounded to this many digits, so that `=0.1` finds it.
_DIGITS = 7


class SampleQuery(Struct, frozen=True):
    """Words that a sample's text must have, and conditions that its columns must meet."""

    words: str = ""
    phrases: tuple[str, ...] = ()
    """The texts that were typed in quotes, in lower case."""
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "SampleQuery":
        phrases = tuple(phrase.lower() for phrase in _QUOTED_TEXT.findall(text))
        text = _QUOTED_TEXT.sub(" ", text)
        conditions = []
        for condition in conditions_in(text):
            is_in_a_tag = f"<{condition.name}>" in text
            if _NAME.fullmatch(condition.name) and not is_in_a_tag:
                conditions.append(condition)
        for condition in conditions:
            text = text.replace(condition.as_typed, " ", 1)
        return cls(text.strip(), phrases, tuple(conditions))

    def accepts(self, sample: Sample, step: int) -> bool:
        """Tell whether a sample matches. It fails a condition on a value that it lacks."""
        fields = fields_of(sample, step) if self.conditions else {}
        for condition in self.conditions:
            value = _value_named(condition.name, fields)
            if condition.wanted and (value is None or not condition.holds_for(value)):
                return False
        if not self.words and not self.phrases:
            return True
        text = " ".join([sample.prompt, sample.completion, *map(str, sample.extras.values())]).lower()
        return matches(self.words, text) and all(phrase in text for phrase in self.phrases)

    def accepts_step(self, step: int) -> bool:
        """Tell whether a step meets the conditions on the step, so that it is worth reading."""
        return all(one.holds_for(step) for one in self.conditions if one.name == STEP and one.wanted)

    def mistake(self, examples: Iterable[Sample]) -> str | None:
        """Describe the first condition that makes no sense for samples like these, or return None."""
        all_fields = [fields_of(sample, step=0) for sample in examples]
        names = list(dict.fromkeys(name for fields in all_fields for name in fields))
        for condition in self.conditions:
            name = _full_name(condition.name, names)
            values = [fields[name] for fields in all_fields if name and fields.get(name) is not None]
            problem = _problem_with(condition, values) if name else f"there is no {condition.name}"
            if problem:
                return (
                    f"{condition.as_typed}: {problem}. A condition may use {', '.join(names)}. To search for "
                    "text, put it in double quotes."
                )
        return None


def _problem_with(condition: Condition, values: Collection[Extra | None]) -> str | None:
    if not condition.wanted:
        return "a value is missing"
    holds_only_numbers = bool(values) and all(type(value) in (int, float) for value in values)
    if (condition.needs_a_number or holds_only_numbers) and as_number(condition.wanted) is None:
        return f"{condition.wanted} is not a number"
    holds_only_words = bool(values) and all(as_number(value) is None for value in values)
    if condition.needs_a_number and holds_only_words:
        return f"{condition.name} is text, which takes only = and !="
    return None


def fields_of(sample: Sample, step: int) -> dict[str, Extra | None]:
    """Map each name that a condition may use to a sample's value. `length` is in characters."""
    fields: dict[str, Extra | None] = {REWARD: sample.reward, ADVANTAGE: sample.advantage}
    fields.update({_LENGTH: len(sample.completion), STEP: step})
    for name, value in (*sample.rewards.items(), *sample.extras.items()):
        fields.setdefault(name, value)
    if sample.ground_truth is not None:
        fields[_TRUTH] = sample.ground_truth
    return fields


def _full_name(name: str, names: Collection[str]) -> str | None:
    """Find the field that a name means. `accuracy` will do for `accuracy_reward`, in any letter case."""
    if name in names:
        return name
    for full_name in names:
        if name.lower() in (full_name.lower(), without_reward_ending(full_name).lower()):
            return full_name
    return None


def _value_named(name: str, fields: dict[str, Extra | None]) -> Extra | None:
    """Look a value up. A text that spells a number counts as that number, and NaN counts as missing."""
    value = fields.get(_full_name(name, fields) or "")
    if isinstance(value, float):
        return None if math.isnan(value) else float(f"{value:.{_DIGITS}g}")
    if isinstance(value, str):
        number = as_number(value)
        if number is not None and math.isfinite(number):
            return number
    return value
