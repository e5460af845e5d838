"""Which differences between groups of seeds are more than luck."""

import math
from collections.abc import Sequence

import numpy as np

from grpotop.model.series import Floats, Mask

METHOD = (
    "± is the standard deviation over seeds. Verdicts are by Welch's t-test on every pair, "
    "with Benjamini and Hochberg's correction at 5%."
)
# This is the customary share of differences that may be reported wrongly.
_FALSE_DISCOVERY_RATE = 0.05
# Scores that differ by less than this share of their size differ only by the rounding of a float32.
_ROUNDING = 1e-7
# This keeps a division finite where seeds have no spread.
_TINY = 1e-150
# With this many nodes, p-values are within 2 parts in a million for up to 200 degrees of freedom.
_QUADRATURE_NODES = 24


def differ_from_first(groups: Sequence[Sequence[float]]) -> list[bool]:
    """Tell whether each later group differs significantly from the first. Each needs two values or more.

    The first group was picked for having the best mean, so the correction for multiple comparisons covers
    every pair of groups, and not only the pairs that include the first.
    """
    pair_differs = _significant_after_correction(pair_p_values(groups))
    # `np.triu_indices` lists the pairs that include the first group before all the others.
    return [bool(differs) for differs in pair_differs[: len(groups) - 1]]


def pair_p_values(groups: Sequence[Sequence[float]]) -> Floats:
    """Return the p-value of Welch's t-test for every pair of groups, in the order of `np.triu_indices`.

    Scores are discrete, such as 17 right out of 30, so all the seeds of a group can tie by luck. That does
    not show that the true variance is 0. A tied group is given the variance of the other group in the pair,
    and a pair of tied groups gets a permutation test.
    """
    sizes = np.array([len(group) for group in groups])
    means = np.array([np.mean(group) for group in groups])
    variances = np.array([np.var(group, ddof=1) for group in groups])
    is_tied = np.array([all_equal(group) for group in groups])
    left, right = np.triu_indices(len(groups), 1)

    left_squared_error = np.where(is_tied[left], variances[right], variances[left]) / sizes[left]
    right_squared_error = np.where(is_tied[right], variances[left], variances[right]) / sizes[right]
    squared_error = left_squared_error + right_squared_error + _TINY
    t = np.abs(means[left] - means[right]) / np.sqrt(squared_error)

    # The degrees of freedom are Welch and Satterthwaite's, or those of the only group that has a spread.
    left_share = left_squared_error / squared_error
    degrees_of_freedom = 1 / (left_share**2 / (sizes[left] - 1) + (1 - left_share) ** 2 / (sizes[right] - 1))
    degrees_of_freedom = np.where(is_tied[left], sizes[right] - 1, degrees_of_freedom)
    degrees_of_freedom = np.where(is_tied[right], sizes[left] - 1, degrees_of_freedom)

    p_values = two_sided_p(t, degrees_of_freedom)
    for pair in np.flatnonzero(is_tied[left] & is_tied[right]):
        p_values[pair] = _permutation_p_of_ties(groups[left[pair]], groups[right[pair]])
    return p_values


def all_equal(values: Sequence[float]) -> bool:
    """Tell whether some values are the same, apart from rounding."""
    return math.isclose(min(values), max(values), rel_tol=_ROUNDING)


def _permutation_p_of_ties(left: Sequence[float], right: Sequence[float]) -> float:
    """Return the two-sided permutation p-value for two groups whose values are each all equal.

    Of all the ways to deal the values into groups of these sizes, the observed one is the most extreme. Its
    probability is doubled to cover both directions.
    """
    if all_equal([*left, *right]):
        return 1.0
    return 2 / math.comb(len(left) + len(right), len(left))


def two_sided_p(t: Floats, degrees_of_freedom: Floats) -> Floats:
    """Return the probability of a value at least as far from 0 as `t`, in Student's t-distribution.

    With ν degrees of freedom and t = √ν·tan φ, the density is proportional to cos φ to the power ν − 1. That
    is smooth over a finite range of angles, so Gauss-Legendre quadrature integrates it well.
    """
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)

    def area_beyond(angle: Floats) -> Floats:
        half_range = (np.pi / 2 - angle) / 2
        area = np.zeros_like(t)
        for node, weight in zip(nodes, weights, strict=True):
            density = np.cos(angle + half_range * (node + 1)) ** (degrees_of_freedom - 1)
            area += weight * half_range * density
        return area

    return area_beyond(np.arctan(np.abs(t) / np.sqrt(degrees_of_freedom))) / area_beyond(np.zeros_like(t))


def _significant_after_correction(p_values: Floats) -> Mask:
    """Tell which p-values are significant after Benjamini and Hochberg's correction."""
    ascending = np.sort(p_values)
    ranks = np.arange(1, len(ascending) + 1)
    limits = _FALSE_DISCOVERY_RATE * ranks / max(1, len(ascending))
    largest_passing = ascending[ascending <= limits].max(initial=-1)
    is_significant: Mask = p_values <= largest_passing
    return is_significant
