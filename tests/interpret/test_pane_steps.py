"""The steps of the dicts in a terminal."""

from hypothesis import example, given
from hypothesis import strategies as st

from grpotop.interpret.pane_steps import PaneSteps, PrintedDict


def four_digits(epoch):
    return float(f"{epoch:.4g}")


def two_decimals(epoch):
    return round(epoch, 2)


def place(steps, bar_step, per_epoch, *, total=10_000, rounded=four_digits, has_seen_start=True, into=None):
    """Give the rows at `steps` to a `PaneSteps`. Each row's offset is its true step."""
    placed = into or PaneSteps()
    dicts = [PrintedDict(step, rounded(step / per_epoch), is_training=True) for step in steps]
    placed.add(dicts, bar_step, total, has_seen_start=has_seen_start)
    return placed


def are_true(placed):
    return list(placed.by_offset) == list(placed.by_offset.values())


@given(
    interval=st.sampled_from([1, 2, 5, 10, 20, 50]),
    rows=st.integers(1, 60),
    lost_rows=st.sampled_from([0, 0, 3, 200]),
    lag=st.floats(0, 0.99),
    per_epoch=st.integers(7, 50_000),
    rounded=st.sampled_from([four_digits, two_decimals]),
)
@example(interval=50, rows=4, lost_rows=200, lag=0, per_epoch=7, rounded=four_digits)
@example(interval=2, rows=1, lost_rows=0, lag=0, per_epoch=3999, rounded=four_digits)
@example(interval=20, rows=2, lost_rows=0, lag=0.55, per_epoch=2667, rounded=four_digits)
def test_steps_are_either_true_or_marked_as_inferred(interval, rows, lost_rows, lag, per_epoch, rounded):
    steps = [interval * row for row in range(lost_rows + 1, lost_rows + rows + 1)]
    bar_step = steps[-1] + int(lag * interval)
    placed = place(steps, bar_step, per_epoch, rounded=rounded, has_seen_start=not lost_rows)
    assert placed.are_inferred or are_true(placed)


def test_a_whole_number_of_epochs_guides_the_guess_and_the_next_row_confirms_it():
    placed = place([8, 16, 24], 30, per_epoch=64, total=192)
    assert are_true(placed) and placed.are_inferred
    place([32], 32, per_epoch=64, total=192, into=placed)
    assert are_true(placed) and not placed.are_inferred


def test_one_row_leaves_doubt_and_gets_the_likeliest_step():
    placed = place([10], 13, per_epoch=5000, rounded=two_decimals)
    assert are_true(placed) and placed.are_inferred


def test_seeing_the_row_arrive_removes_the_doubt():
    placed = place([], 9, per_epoch=5000)
    place([10], 10, per_epoch=5000, rounded=two_decimals, into=placed)
    assert are_true(placed) and not placed.are_inferred


def test_a_resumed_launch_is_known_by_its_epochs():
    placed = place(range(501, 531), 530, per_epoch=1000, rounded=two_decimals)
    assert are_true(placed) and not placed.are_inferred


def test_the_first_step_may_have_an_extra_row():
    assert are_true(place([1, 5, 10, 15, 20, 25, 30], 32, per_epoch=64))


def test_a_bar_that_has_moved_just_before_its_row_is_printed_shifts_nothing():
    assert are_true(place(range(1, 20), 20, per_epoch=64))


def test_a_lost_row_shifts_nothing():
    placed = place(range(10, 121, 10), 125, per_epoch=64)
    place([140, 150], 151, per_epoch=64, into=placed)
    assert are_true(placed) and not placed.are_inferred


def test_an_evaluation_between_two_rows_gets_its_own_step():
    placed = place(range(10, 121, 10), 125, per_epoch=64)
    placed.add([PrintedDict(125, four_digits(125 / 64), is_training=False)], 128, 192, has_seen_start=True)
    assert are_true(placed)


def test_rows_that_come_while_the_bar_is_drawn_over_keep_their_steps():
    placed = place(range(1, 8), 7, per_epoch=32, total=40)
    placed.add_without_bar(
        [PrintedDict(step, four_digits(step / 32), is_training=True) for step in (8, 9, 10)]
    )
    assert (are_true(placed), placed.are_inferred) == (True, False)
    place([11, 12], 12, per_epoch=32, total=40, into=placed)
    assert (are_true(placed), placed.are_inferred, len(placed.by_offset)) == (True, False, 12)
