import re

import pytest

from grpotop import preferences
from grpotop.config import config_path, load_config
from grpotop.errors import UsageError
from grpotop.model.finding import Kind
from grpotop.preferences import Preferences, load_preferences, remember_pin, remember_theme
from tests.support import write


def test_every_key(private_home):
    text = (
        '\ufeffroots = ["~/runs"]\r\ntheme = "light"\nsmoothing = "off"\npoll_seconds = '
        '2\nmute = ["grad_spike"]\n'
    )
    write(config_path(), (text + '[roles]\nreward = "my/score"\n').encode())
    config = load_config()
    assert (config.roots, config.theme, config.smoothing, config.poll_seconds) == (
        (private_home / "runs",),
        "light",
        "off",
        2,
    )
    assert (config.mute, config.roles) == ({Kind.GRAD_SPIKE}, (("reward", "my/score"),))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('them = "dark"', "them:"),
        ("theme = 3", "theme:"),
        ("poll_seconds = 0", "poll_seconds:"),
        ('mute = ["nope"]', "mute: 'nope'"),
        ("[roles]\nrewrd = 'x'", "roles: rewrd:"),
        ("theme = dark", "line 1"),
    ],
)
def test_a_mistake_names_the_key(text, named):
    write(config_path(), text.encode())
    with pytest.raises(UsageError, match=re.escape(named)):
        load_config()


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
