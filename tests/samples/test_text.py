"""Signs of degenerate text."""

import pytest

from grpotop.model.finding import Kind
from grpotop.model.terms import Role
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
