from statistics import mean

import numpy as np
import pytest

from grpotop.analysis.significance import differ_from_first, pair_p_values, two_sided_p


def test_students_distribution_against_its_tables():
    t, freedom = np.array([(12.706, 1), (4.303, 2), (2.776, 4), (2.228, 10), (1.984, 100)]).T
    assert two_sided_p(t, freedom) == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize(("groups", "seeds"), [(2, 3), (6, 2), (6, 3), (20, 3), (6, 10)])
def test_a_sweep_with_no_true_difference_rarely_gets_one(groups, seeds):
    sweeps = np.random.default_rng(0).normal(size=(400, groups, seeds)).tolist()
    declared = [any(differ_from_first(sorted(one, key=mean, reverse=True))) for one in sweeps]
    assert mean(declared) < 0.075


def test_welchs_test_against_a_worked_example():
    """Both variances are 1, so t is 3 / √(2/3) with 4 degrees of freedom."""
    assert pair_p_values([[4, 5, 6], [1, 2, 3]]) == pytest.approx([0.02131], abs=1e-5)


def test_a_negative_t_has_the_same_p_value_as_a_positive_one():
    assert two_sided_p(np.array([-2.776, 2.776]), np.array([4.0, 4.0])) == pytest.approx(0.05, abs=1e-4)
