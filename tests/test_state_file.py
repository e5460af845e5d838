"""The saved state is the user's own data, and is never lost."""

import errno
import json
import os
import subprocess
import sys

import pytest
from msgspec.structs import replace

from grpotop.model.saved_state import SavedState
from grpotop.state_file import change_state, load_state, state_path
from tests.support import run_of, write

RUN = replace(run_of({"reward": [1]}), ids=frozenset({"/runs/a"}))
PIN_MANY = """
import sys
from grpotop.state_file import change_state
for number in range(25):
    change_state(lambda state: state.with_pin(f"{sys.argv[1]}{number}", pinned=True))
"""


def pin(metric):
    return change_state(lambda state: state.with_pin(metric, pinned=True))


def test_several_grpotops_lose_none_of_each_others_changes():
    processes = [subprocess.Popen([sys.executable, "-c", PIN_MANY, name]) for name in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(load_state().pins) == 75


@pytest.mark.parametrize("damage", [b"", b"\xff{", b"[1]", b'{"pins": 3}', b'{"runs": [{"note": 5}]}'])
def test_a_file_that_cannot_be_read_is_set_aside_and_never_overwritten(damage):
    kept = []
    for _ in range(2):
        write(state_path(), damage)
        kept.append(pin("kl"))
    assert [path.read_bytes() for path in set(kept)] == [damage, damage]
    assert load_state() == SavedState(pins=("kl",))


def test_a_full_disk_leaves_the_file_as_it_was(monkeypatch):
    pin("kl")

    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        pin("loss")
    assert load_state().pins == ("kl",)
    assert sorted(path.name for path in state_path().parent.iterdir()) == ["state.json", "state.lock"]


def test_keys_that_a_later_version_added_are_kept():
    write(state_path(), b'{"version": 3, "layout": [1]}')
    pin("kl")
    assert json.loads(state_path().read_bytes())["layout"] == [1]


def test_a_change_to_one_field_of_a_label_keeps_the_others():
    change_state(lambda state: state.with_label(RUN, name="first try"))
    change_state(lambda state: state.with_label(RUN, note="too slow \udcff", hidden_until_after=5.0))
    label = load_state().label_of(RUN)
    assert (label.name, label.note, label.hidden_until_after) == ("first try", "too slow \udcff", 5.0)


def test_a_runs_entry_keeps_its_unknown_keys_and_may_have_a_whole_number_as_its_time():
    entry = {"ids": ["a"], "note": "slow", "hidden_until_after": 1700000000, "colour": "red"}
    write(state_path(), json.dumps({"version": 3, "runs": [entry]}).encode())
    pin("kl")
    [saved] = json.loads(state_path().read_bytes())["runs"]
    assert saved.items() >= entry.items()
