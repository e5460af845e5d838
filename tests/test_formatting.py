import math

import pytest

from grpotop.formatting import duration, number, printable


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (-0.0, "0"),
        (0.123456, "0.1235"),
        (9999.7, "10000"),
        (123456, "123456"),
        (1.5e7, "1.5e7"),
        (1e-5, "1e-5"),
        (-math.inf, "-Inf"),
    ],
)
def test_a_number_is_short_and_has_an_exponent_only_where_it_must(value, text):
    assert number(value) == text


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-5, "0s"), (59.9, "59s"), (750, "12m"), (3900, "1h05m"), (90_000, "1d1h"), (900_000, "10d")],
)
def test_a_duration_has_at_most_two_units(seconds, text):
    assert duration(seconds) == text


def test_control_characters_and_undecodable_bytes_are_spelled_out():
    assert printable("a\x1b[2J\n\udcff") == r"a\x1b[2J\n\xff"
