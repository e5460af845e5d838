import re

import pytest

from grpotop.config import config_path, load_config
from grpotop.errors import UsageError
from grpotop.model.finding import Kind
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
