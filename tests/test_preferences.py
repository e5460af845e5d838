import pytest

from grpotop import preferences
from grpotop.preferences import Preferences, load_preferences, remember_pin, remember_theme
from tests.support import write


@pytest.mark.parametrize("damage", [b"", b"\xff{", b"[1]", b'{"pins": 3, "theme": []}'])
def test_damaged_state_is_replaced_and_panes_keep_each_others_changes(damage):
    write(preferences._path(), damage)
    assert load_preferences() == Preferences()
    remember_pin("kl", pinned=True)
    remember_theme("light")
    remember_pin("loss", pinned=True)
    assert load_preferences() == Preferences("light", ("kl", "loss"))


def test_a_home_that_cannot_be_written_is_no_error():
    write(preferences._path().parent, b"a file where the folder should be")
    remember_theme("light")
    assert load_preferences() == Preferences()
