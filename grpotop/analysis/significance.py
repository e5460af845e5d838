"""Which differences between groups of seeds are more than luck."""

import math
from collections.abc import Sequence

import numpy as np

from grpotop.model.series import Floats, Mask

FALSE_DISCOVERY_RATE = 0.05
_ROUNDING = 1e-7  # Of a float32.
_TINY = 1e-150  # Keeps a division by no spread finite.
METHOD = (
    "± is the standard deviation over seeds. Verdicts are by Welch's t-test on every pair, "
    "with Benjamini and Hochberg's correction at 5%."
)


def differ_from_first(groups: Sequence[Sequence[float]]) -> list[bool]:
    """Say whether each group after the first differs from it. Each must have two values or more.

    The first was picked for being the best of all, so every pair counts towards the correction.
    """
    one, _ = np.triu_indices(len(groups), 1)
    return list(map(bool, _discoveries(pair_p_values(groups))[one == 0]))


def pair_p_values(groups: Sequence[Sequence[float]]) -> Floats:
    """Test every pair of groups with Welch's test, in the order of `np.triu_indices`.

    Scores come in steps, such as one problem in 30, so seeds can tie by luck. A tie does not show that they
    have no spread: such a group borrows its rival's, and two such groups get a permutation test.
    """
    sizes = np.array([len(group) for group in groups])
    means = np.array([np.mean(group) for group in groups])
    variances = np.array([np.var(group, ddof=1) for group in groups])
    is_tied = np.array([all_equal(group) for group in groups])
    one, other = np.triu_indices(len(groups), 1)

    my_squared_error = np.where(is_tied[one], variances[other], variances[one]) / sizes[one]
    their_squared_error = np.where(is_tied[other], variances[one], variances[other]) / sizes[other]
    squared_error = my_squared_error + their_squared_error + _TINY
    my_share = my_squared_error / squared_error
    freedom = 1 / (my_share**2 / (sizes[one] - 1) + (1 - my_share) ** 2 / (sizes[other] - 1))
    freedom = np.where(is_tied[one], sizes[other] - 1, freedom)
    freedom = np.where(is_tied[other], sizes[one] - 1, freedom)
    p_values = two_sided_p(np.abs(means[one] - means[other]) / np.sqrt(squared_error), freedom)

    for pair in np.flatnonzero(is_tied[one] & is_tied[other]):
        p_values[pair] = _permutation_p_of_ties(groups[one[pair]], groups[other[pair]])
    return p_values


def all_equal(values: Sequence[float]) -> bool:
    return math.isclose(min(values), max(values), rel_tol=_ROUNDING)


def _permutation_p_of_ties(one: Sequence[float], other: Sequence[float]) -> float:
    """Return the chance that dealing these values out at random parts them so cleanly, either way round."""
    if all_equal([*one, *other]):
        return 1.0
    return 2 / math.comb(len(one) + len(other), len(one))


def two_sided_p(t: Floats, freedom: Floats) -> Floats:
    """Student's distribution. With t = √ν·tan φ, its density is in proportion to cos φ to the power ν − 1."""
    nodes, weights = np.polynomial.legendre.leggauss(24)

    def area_from(start: Floats) -> Floats:
        half = (np.pi / 2 - start) / 2
        areas = (
            weight * half * np.cos(start + half * (node + 1)) ** (freedom - 1)
            for node, weight in zip(nodes, weights, strict=True)
        )
        return sum(areas, np.zeros_like(t))

    return area_from(np.arctan(t / np.sqrt(freedom))) / area_from(np.zeros_like(t))


def _discoveries(p_values: Floats) -> Mask:
    ordered = np.sort(p_values)
    passing = ordered[ordered <= FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / max(1, len(ordered))]
    found: Mask = p_values <= passing.max(initial=-1)
    return found
