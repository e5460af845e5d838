"""Patterns that a user types."""

import json
import re

import pytest

from grpotop.cli import main


def test_a_typed_pattern_is_counted_as_pythons_own_would(samples, capfd):
    def printed(*options):
        assert main(["samples", str(samples / "steps"), "--json", *options]) == 0
        return json.loads(capfd.readouterr().out)["runs"][0]

    everything, pattern = printed()["samples"], r"STEP \d|first,"
    matching = [one for one in everything if re.search(pattern, one["completion"], re.IGNORECASE)]
    assert printed("--match", pattern)["samples"] == matching != []
    assert {one["step"] for one in printed("--step", "3:4")["samples"]} == {3, 4}
    matches = printed("--trends", "--match", pattern)["matches"]
    assert sum(matches["shares"]) * len(everything) / 40 == pytest.approx(len(matching))


def test_a_bad_pattern_gets_a_message(samples, capfd):
    assert main(["samples", str(samples / "steps"), "--match", "(a"]) == 2
    assert "bad pattern" in capfd.readouterr().err
