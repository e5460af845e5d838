"""A follower gives way to another when the file turns out to be of another format."""

from grpotop.files import stamp_of
from grpotop.follow.followers import ReadOptions, follower_for
from tests import writers
from tests.support import write


def test_a_file_that_was_filled_just_after_it_was_seen_empty_is_recognised_again(tmp_path):
    path = write(tmp_path / "trainer_state.json", b"")
    with path.open("rb", buffering=0) as file:
        follower = follower_for(path, file, stamp_of(file), ReadOptions(True, (), ()), None)
        write(path, writers.trainer_state(writers.grpo_rows(10)))
        follower.advance(file)
        assert not follower.continues(file, stamp_of(file))
