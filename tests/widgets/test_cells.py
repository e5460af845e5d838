from grpotop.widgets.cells import shortened


def test_long_names_keep_their_distinguishing_end():
    assert shortened("rewards/some_function/mean", 22) == "…/some_function/mean"
    assert shortened("qwen-7b-grpo-lr1e-6-seed42", 13).endswith("seed42")
