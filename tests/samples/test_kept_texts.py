"""Which texts are kept, and how much of each."""

import random

import pytest

from grpotop.cli import main
from tests.samples.support import WORDS, dumps, studied


@pytest.mark.parametrize(("words", "is_found"), [(1000, True), (6000, False)])
def test_the_middle_of_a_transcript_is_read_or_said_not_to_be(tmp_path, capfd, words, is_found):
    padding = " ".join(random.Random(1).choices(WORDS, k=words))

    def sample_of(step, index, prose):
        return {"response": f"{padding} {'cat expected answers' if step > 5 else ''} {padding}"}

    main(["samples", str(dumps(tmp_path, sample_of, steps=10)), "--trends"])
    text = capfd.readouterr().out
    assert ("100%" in text, "a change in the middle would be missed" in text) == (is_found, not is_found)


def test_long_transcripts_are_sampled_from_the_whole_batch(tmp_path):
    padding = " ".join(WORDS * 60)

    def sample_of(step, index, prose):
        return {"response": f"{padding} {'cheat' if step > 10 and index >= 8 else ''} {padding} {prose}"}

    phrases = studied(dumps(tmp_path, sample_of)).samples.trends.phrases
    [share] = [one.share_after for one in phrases if "cheat" in one.text][:1]
    assert 0.5 < share < 1
