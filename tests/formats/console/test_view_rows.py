from grpotop.formats.console.view_rows import collapsed, console_rows
from tests import writers


def shown(text):
    return collapsed(console_rows(text.encode(), 0, hides_metrics=False))


def test_a_bars_drawings_collapse_though_each_has_its_own_time():
    text = "".join(f"10:00:0{step} node1: {writers.bar(step, 9).strip()}\n" for step in range(1, 6))
    [row] = shown(text)
    assert row.is_bar and "5/9" in row.text


def test_a_bare_prefix_is_left_out_but_not_what_date_and_hostname_print():
    rows = shown("(Worker pid=7) \nnode1: \rMon Mar  2 10:00:01 UTC 2026\ngpu-node-3\n")
    assert [row.text for row in rows] == ["Mon Mar  2 10:00:01 UTC 2026", "gpu-node-3"]


def test_an_error_in_a_table_of_completions_is_not_marked():
    rows = shown("node1: │ ValueError: x │\nnode1: ValueError: x\n")
    assert [row.is_error for row in rows] == [False, True]
