import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grpotop.model.series import median


@given(st.lists(st.floats(-1e9, 1e9), min_size=1))
def test_the_median_is_numpys(values):
    assert median(np.array(values)) == pytest.approx(np.median(values))


@pytest.mark.parametrize("values", [[], [1, math.nan, 2]])
def test_the_median_of_nothing_or_of_a_nan_is_nan(values):
    assert math.isnan(median(np.array(values)))
