"""When a source that works on demand begins, goes on and rests."""

from pathlib import Path

import pytest

from grpotop.follow import slices
from grpotop.follow.on_demand import OnDemand, RunRequest
from tests.support import run_of


class Speller(OnDemand):
    """Spells out its request, one letter in each slice."""

    def __init__(self, cooldown_seconds=0):
        super().__init__(Path("speller"), None)
        self.letters = ""
        self.cooldown_seconds = cooldown_seconds

    def _update_result(self, request):
        for letter in request:
            if letter == "!":
                raise ValueError
            self.letters += letter
            yield
        self.result = request
        self._start_cooldown(self.cooldown_seconds)

    def _release(self):
        self.result = None


@pytest.fixture(autouse=True)
def one_pause_a_slice(monkeypatch):
    monkeypatch.setattr(slices, "_SLICE_SECONDS", -1)


def finish(source, request):
    source.request = request
    while source.poll():
        pass
    return source.letters


def test_a_new_request_drops_the_work_that_is_under_way():
    speller = Speller()
    speller.request = "abc"
    assert speller.poll()
    assert (finish(speller, "xy"), speller.result) == ("axy", "xy")


def test_the_same_request_is_answered_again_only_after_the_cooldown():
    eager, resting = Speller(), Speller(cooldown_seconds=60)
    assert [finish(eager, "ab"), finish(eager, "ab")] == ["ab", "abab"]
    assert [finish(resting, "ab"), finish(resting, "ab"), finish(resting, "c")] == ["ab", "ab", "abc"]


def test_with_no_request_it_lets_go_and_later_begins_afresh():
    speller = Speller(cooldown_seconds=60)
    finish(speller, "ab")
    assert (finish(speller, None), speller.result) == ("ab", None)
    assert (finish(speller, "ab"), speller.result) == ("abab", "ab")


def test_work_that_raises_is_begun_again():
    speller = Speller()
    for _ in range(2):
        with pytest.raises(ValueError):
            finish(speller, "a!")
    assert speller.letters == "aa"


def test_a_newer_version_of_a_run_is_the_same_request():
    older, newer = run_of({"reward": [1]}), run_of({"reward": [1, 2]})
    assert RunRequest("key", "wanted", older, ()) == RunRequest("key", "wanted", newer, ())
    assert RunRequest("key", "wanted", older, ()) != RunRequest("other", "wanted", older, ())
