import pytest

from grpotop.analysis.filters import run_matches
from tests.analysis.comparison.support import seed
from tests.support import load


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("learning_rate>1e-4", 15),
        ("lr >= 0.002 beta!=0 seed1", 2),
        ("reward<0.1", 1),
        ("bf16=true", 0),
        ("x>1", 0),
    ],
)
def test_conditions(sweep, query, count):
    assert sum(run_matches(query, run) for run in load(sweep / "grid")) == count


@pytest.mark.parametrize(
    ("query", "passes"),
    [
        ("model=QWEN-7B", True),
        ("model=qwen*", True),
        ("model!=qwen*", False),
        ("model>a", False),
        ("model=", True),
    ],
)
def test_text_is_only_equal_or_unequal_and_half_a_condition_hides_nothing(query, passes):
    assert run_matches(query, seed("a", model="qwen-7b")) is passes
