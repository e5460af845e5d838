from grpotop.tables import ESSENTIAL, Alignment, TableColumn, columns_that_fit, format_table


def column(heading, width, importance=0):
    return TableColumn(heading, str, width, importance=importance)


def headings_that_fit(columns, room):
    return [column.heading for column in columns_that_fit(columns, room)]


def test_wide_characters_and_control_characters_keep_the_columns_straight():
    columns = [TableColumn("NAME", str), TableColumn("N", lambda row: str(len(row)))]
    assert format_table(columns, ["数学", "a\nb"]).splitlines() == ["NAME  N", "数学  2", r"a\nb  3"]


def test_a_column_can_be_aligned_to_the_right():
    assert TableColumn("step", str, 6, Alignment.RIGHT).align("12") == "    12"


def test_the_least_important_column_gives_way_and_the_order_is_kept():
    columns = [column("a", 5, importance=2), column("b", 5, importance=1), column("c", 5, importance=3)]
    assert headings_that_fit(columns, 15) == ["a", "b", "c"]
    assert headings_that_fit(columns, 14) == ["a", "c"]


def test_a_column_that_is_too_wide_leaves_its_room_to_a_later_one():
    assert headings_that_fit([column("a", 5), column("b", 20), column("c", 5)], 10) == ["a", "c"]


def test_an_essential_column_shows_where_nothing_fits():
    assert headings_that_fit([column("a", 5), column("b", 5, importance=ESSENTIAL)], 3) == ["b"]
