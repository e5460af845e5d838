"""Signs of degenerate text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grpotop.model.finding import Kind
from grpotop.model.terms import Role
from grpotop.samples.degenerate_text import find_signals
from tests.samples.support import dumps, kinds, studied


@pytest.mark.parametrize(
    ("text", "role"),
    [
        ("and so on " * 30, Role.REPETITION),
        ("getName\ufffd theОн ofTheIn aB zzQx", Role.TOKEN_SOUP),
        ("the answer 是四", Role.OTHER_SCRIPT),
    ],
)
def test_degenerate_text_is_a_curve_and_a_finding(tmp_path, text, role):
    run = studied(dumps(tmp_path, lambda step, *_: {"response": text} if step > 10 else {}))
    assert (run.series(role).at(3), run.series(role).at(18), Kind.DEGENERATE_TEXT in kinds(run)) == (
        0,
        1,
        True,
    )


PROSE = "We first add the two numbers, and then divide their sum by three to find the mean. "
RANDOM_WORDS = " ".join(first + second for first in "bcdfghjklm" for second in "aeiouyz")


@pytest.mark.parametrize(
    ("completion", "prompt", "expected"),
    [
        (PROSE, "", set()),
        ("", "", set()),
        ("a" * 400, "", {Role.REPETITION}),
        ("好的" * 20, "你好", {Role.REPETITION}),
        (PROSE + "! " * 19, "", {Role.REPETITION}),
        (RANDOM_WORDS, "", {Role.TOKEN_SOUP}),
        ("It is getName or setName", "", {Role.TOKEN_SOUP}),
        ("It is getName or setName", "Is it getName or setName?", set()),
        ("Then we call getName() on each of them", "", set()),
        ("答案是x的平方", "求x", set()),
        (PROSE, "求三个数的平均值", {Role.OTHER_SCRIPT}),
        ("half of a pair: \ud83d", "", set()),
    ],
)
def test_which_signs_a_text_shows(completion, prompt, expected):
    found = find_signals([completion], [prompt])
    assert {role for role, (is_shown,) in found.items() if is_shown} == expected


@given(st.lists(st.text("ab B!好\ufffd\n", max_size=8).map(lambda text: text * 9), min_size=1, max_size=6))
def test_a_text_is_judged_alike_alone_and_among_others(texts):
    together = find_signals(texts * 30, [""] * len(texts) * 30)
    alone = [find_signals([text], [""]) for text in texts]
    assert together == {role: [found[role][0] for found in alone] * 30 for role in together}
