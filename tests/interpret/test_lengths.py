from grpotop.interpret.lengths import Cap, length_cap
from tests.support import load_one, run_of


def test_the_length_cap(samples):
    assert length_cap(load_one(samples / "icrm")) == Cap(1536, inferred=True)
    assert length_cap(load_one(samples / "tiny-grpo")) == Cap(24, inferred=False)
    assert (
        length_cap(run_of({"completions/max_length": [90, 97, 99], "completions/clipped_ratio": [0, 0, 0]}))
        is None
    )
