"""A remark that something is normal is made only where its reason holds."""

import numpy as np
from msgspec.structs import replace

from grpotop.analysis.health import examine
from tests.analysis.health.synthetic import BASE, ZERO, T
from tests.support import run_of


def test_a_missing_column_of_kl_does_not_show_that_beta_is_zero():
    run = run_of({name: values for name, values in BASE.items() if name != "kl"})
    assert "beta" not in " ".join(examine(run).normal)
    assert "probably" in " ".join(examine(replace(run, checkpoints_only=True)).normal)


def test_normal_needs_its_reason():
    def normal(changes, **settings):
        return " ".join(examine(run_of({**BASE, "loss": ZERO, **changes}, settings=settings)).normal)

    assert ("loss of 0" in normal({}), normal({"grad_norm": ZERO}), normal({"grad_norm": np.nan * T})) == (
        True,
        "",
        "",
    )
    assert ("beta=0" in normal({"kl": ZERO}), "beta=0" in normal({"kl": ZERO}, beta=0)) == (False, True)
