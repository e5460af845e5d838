import pytest

from grpotop.analysis.comparison.groups import SeedGroup
from tests.analysis.comparison.support import seed


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([], ""),
        ([1.23456], "1.23"),
        ([1.1, 1.2, 1.3], "1.20 ± 0.10"),
        ([1.201, 1.204, 1.207], "1.204 ± 0.003"),
        ([1, 1], "1 ± 0"),
        ([1e6, 3e6], "2e6 ± 1.4e6"),
    ],
)
def test_a_mean_has_as_many_decimals_as_its_spread_needs(values, text):
    values_by_run = {seed("a"): value for value in values}
    assert SeedGroup(tuple(values_by_run), values_by_run, None).mean_text == text
