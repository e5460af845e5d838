import re

import numpy as np
import pytest

from grpotop.analysis.health import examine
from grpotop.model.finding import Kind, Severity
from tests.analysis.health.synthetic import (
    BASE,
    BLIP,
    LATE,
    ONE,
    T,
    case,
    cases,
    report,
    spoiled,
    worst_findings,
)
from tests.support import run_of


@pytest.mark.parametrize(
    ("settings", "severity"), [({"fp16": True}, Severity.NOTE), ({"bf16": True}, Severity.WARNING)]
)
def test_only_fp16_excuses_an_overflowing_gradient(settings, severity):
    run = run_of({**BASE, **spoiled("grad_norm", BLIP, np.inf)}, settings=settings)
    assert [finding.severity for finding in examine(run).findings if finding.kind is Kind.NON_FINITE] == [
        severity
    ]


def test_a_nan_in_kl_alone_is_not_critical():
    assert (
        worst_findings({**BASE, **spoiled("kl", LATE, np.nan)})[Kind.NON_FINITE].severity is Severity.WARNING
    )


@cases(
    case(
        "fp16 does not excuse frequent overflows",
        {"grad_norm": np.where(LATE, np.inf, 1)},
        "critical.*gibberish.*overflow",
        settings={"fp16": True},
    ),
    case(
        "fp16 does not excuse the loss",
        {"grad_norm": np.where(BLIP, np.inf, 1), "loss": np.where(BLIP, np.nan, 1)},
        "warning.*so is grad_norm.*It has passed",
        settings={"fp16": True},
    ),
    case("with no gradient logged, harm cannot be ruled out", {"kl": np.where(LATE, np.nan, 0)}, "critical"),
    case(
        "it was so from the start",
        {"loss": np.nan * T},
        r"Check the precision.*begin again once it is fixed\.$",
    ),
    case("nothing is logged that must be finite", {"completions/mean_length": ONE}, "skipped: no loss"),
)
def test_non_finite(metrics, options, expected):
    assert re.search(expected, report(Kind.NON_FINITE, metrics, **options))
