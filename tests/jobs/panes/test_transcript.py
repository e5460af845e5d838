"""Successive captures of a pane become one list of lines."""

from hypothesis import given
from hypothesis import strategies as st

from grpotop.jobs.panes.tmux import Capture
from grpotop.jobs.panes.transcript import Transcript

COMMAND = "$ python train.py"


def bar(step, total=100, minutes=1):
    return f" {step}%|██        | {step}/{total} [{minutes:02}:00<09:00,  2.00s/it]"


def started(*lines, open_line=""):
    transcript = Transcript(["train.py"])
    transcript.take_first(Capture((COMMAND, *lines), open_line), age_seconds=3600)
    return transcript


@given(st.lists(st.lists(st.booleans(), max_size=30), max_size=12))
def test_every_row_is_taken_once_as_the_history_scrolls(bursts):
    transcript = started()
    printed, taken = [COMMAND], []
    for burst in bursts:
        for is_row in burst:
            printed.append(f"row {len(printed)}" if is_row else "a warning that repeats")
        printed.append(f"row {len(printed)}")
        new = transcript.take_next(Capture(tuple(printed[-150:])), has_ended=False)
        assert not new.follows_a_gap
        taken += new.lines
    assert taken == printed[1:]


def test_after_the_pane_is_cleared_all_its_lines_are_new():
    new = started("row 1", "a warning", "row 2").take_next(Capture(("row 3", "row 4")), has_ended=False)
    assert (new.lines, new.follows_a_gap) == (["row 3", "row 4"], True)


def test_the_oldest_line_may_be_only_the_end_of_a_wrapped_one():
    new = started("a long row 1", "row 2").take_next(Capture(("ng row 1", "row 2", "row 3")), has_ended=False)
    assert new.lines == ["row 3"]


def test_the_training_bar_is_told_from_a_finished_download_and_an_evaluation():
    transcript = started(bar(8, 8, minutes=30), "{'loss': 1}", bar(20, minutes=5), open_line=bar(3, 9))
    assert (transcript.bar.step, transcript.bar.total) == (20, 100)


def test_text_is_kept_where_it_was_printed_after_a_bar_or_over_a_piece_of_one():
    lines = (COMMAND, bar(5) + "a warning", "  6%|███ {'loss': 1}")
    assert started().take_next(Capture(lines), has_ended=False).lines == ["a warning", "{'loss': 1}"]


def test_a_row_among_many_equal_warnings_is_taken_once():
    printed = [*["a warning"] * 120, "row 1", *["a warning"] * 120]
    new = started(*printed).take_next(Capture((COMMAND, *printed, "row 2")), has_ended=False)
    assert new.lines == ["row 2"]
