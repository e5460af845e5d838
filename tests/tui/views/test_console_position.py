from pathlib import Path

from grpotop.model.snapshot import ConsolePage, ConsoleRow
from grpotop.tui.views.console_position import ConsolePosition

LOG = Path("train.log")
ROWS = tuple(ConsoleRow(offset, f"line at {offset}") for offset in (0, 10, 20))


def opened(home_offset=None):
    position = ConsolePosition()
    position.open(LOG, home_offset)
    position.receive_page(ConsolePage(position.request, ROWS, home_offset))
    return position


def test_it_stays_on_the_decisive_line_only_until_the_user_moves():
    position = opened(home_offset=10)
    assert position.highlighted_row.offset == 10
    position.move_to_row(0)
    position.open(LOG, home_offset=10)
    assert position.highlighted_row.offset == 0


def test_moving_to_the_last_line_follows_the_file_again():
    position = opened()
    position.move_to_row(1)
    assert position.request.offset == 10
    position.move_to_row(2)
    assert position.request.offset is None


def test_the_answer_to_an_earlier_request_is_ignored():
    position = opened()
    late_answer = ConsolePage(position.request, rows=())
    position.go_to(10)
    position.receive_page(late_answer)
    assert position.rows == ROWS


def test_a_search_wraps_round_once_and_then_says_that_it_failed():
    position = opened(home_offset=10)
    position.search(1, "needle")
    assert position.receive_page(ConsolePage(position.request)) is None
    assert position.request.offset < 0
    assert position.receive_page(ConsolePage(position.request)) == "No line has needle."
    assert position.highlighted_row.offset == 10
