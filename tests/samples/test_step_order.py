"""Which steps a study reads first, and which it keeps the text of."""

from hypothesis import given, settings
from hypothesis import strategies as st

from grpotop.samples.study import coarse_to_fine, evenly_spaced


def test_the_ends_come_first_and_then_ever_closer_steps():
    assert coarse_to_fine(range(10, 19)) == [10, 18, 14, 12, 16, 11, 13, 15, 17]


@settings(derandomize=True, max_examples=50)
@given(st.integers(0, 300))
def test_every_step_is_read_once(count):
    assert sorted(coarse_to_fine(range(count))) == list(range(count))


@settings(derandomize=True, max_examples=50)
@given(st.integers(0, 300), st.integers(0, 300), st.integers(1, 30))
def test_a_run_that_grows_needs_no_text_of_an_old_step_that_was_not_kept(count, growth, most):
    kept = evenly_spaced(range(count), most)
    kept_later = evenly_spaced(range(count + growth), most)
    assert len(kept_later) <= most
    assert {step for step in kept_later if step < count} <= set(kept)
