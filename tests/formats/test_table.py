import csv

import pytest

from grpotop.errors import UnreadableError
from tests.support import points, read

SAVED = {
    "clean": "step,Reward\n1,0.5\n1000,1234.5\n",
    "tabs": "step\tReward\n1\t0.5\n1000\t1234.5",
    "semicolons and decimal commas": "Step;Reward\r\n1;0,5\r\n1.000;1.234,5\r\n",
    "quoted decimal commas": 'step,Reward\n1,"0,5"\n1000,"1234,5"\n',
    "thousands": 'STEP,Reward\n1,0.5\n"1,000","1,234.5"\n',
    "a title, blank rows and a mark": "\ufeffMy run,,\n,,\nstep,Reward,\n\n1,0.5,\n,,\n1000,1234.5,\n",
    "a separator hint": "sep=;\nstep;Reward\n1;0.5\n1000;1234.5\n",
    "newest first": "step,Reward\n1000,1234.5\n1,0.5\n",
    "old line ends and spaces": "Global Step , Reward \r 1 , 0.5 \r 1000 , 1234.5 \r",
    "an index and text": ',Reward,text,step\n0,0.5,"a,\nb",1\n1,1234.5,c,1000\n',
    "a repeated header": "step,Reward\n1,50%\nstep,Reward\n1000,1234.5\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(name):
    log = read(SAVED[name].encode())
    assert {name: points(series) for name, series in log.metrics.items()} == {
        "Reward": [(1, 0.5), (1000, 1234.5)]
    }
    assert (log.problems, log.restarts) == ((), ())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("step;reward\n1;1,234\n", "line 2: 1,234 may have a decimal mark or a thousands separator"),
        ("step;reward\n1,000;1\n2,000;0\n", "line 2: 1,000 may have a decimal mark or a thousands separator"),
        ("step,reward,reward\n1,2,3\n", "2 columns are named 'reward'"),
        ("step,reward\n1,0,5\n2,0,7\n", "line 2 has 3 cells, and the header 2"),
    ],
)
def test_an_ambiguous_table_names_the_cause(text, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(text.encode())


def test_a_step_that_is_an_integer_only_with_a_thousands_separator_is_not_ambiguous():
    assert points(read(b"step;reward\n1,234;1\n2,345;0\n").metrics["reward"]) == [(1234, 1), (2345, 0)]


def test_a_row_appended_to_a_partial_line_and_a_total_are_skipped():
    log = read(b"step,a,b\n1,1,1\n2,23,3,3\n4,4,4\nTotal,8,8\n")
    assert (log.rows.steps.tolist(), log.problems) == ([1, 4], ("skipped 2 bad lines",))


def test_spreadsheet_formats_are_numbers_and_errors_are_counted():
    log = read("step,a\n1,(0.5)\n2,0.5-\n3,−０．５\n4,n/a\n5,#DIV/0!\n".encode())
    assert points(log.metrics["a"]) == [(1, -0.5), (2, -0.5), (3, -0.5)]
    assert log.problems == ("skipped 1 cell with text in a column of numbers",)


def test_a_long_cell_is_read_without_changing_the_limit_of_other_csv_readers():
    log = read(b"step,reward,note\n1,0.5,short\n2,0.75," + b"x" * 200_000 + b"\n")
    assert points(log.metrics["reward"]) == [(1, 0.5), (2, 0.75)]
    assert csv.field_size_limit() == 131_072  # Python's default.
