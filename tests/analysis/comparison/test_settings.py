from grpotop.analysis.comparison.settings import differing_settings
from tests.analysis.comparison.support import seed


def test_no_runs_differ_in_nothing():
    assert differing_settings([]) == []


def test_the_learning_rate_comes_first_and_the_seed_last_and_a_port_not_at_all():
    runs = [seed(str(n), seed=n, dropout=n, beta=n, learning_rate=n, master_port=n, epochs=3) for n in (1, 2)]
    assert differing_settings(runs) == ["learning_rate", "beta", "dropout", "seed"]


def test_a_setting_that_one_run_left_unset_differs():
    runs = [seed("a", learning_rate=1, dropout=0.1), seed("b", learning_rate=1)]
    assert differing_settings(runs) == ["dropout"]


def test_nothing_was_left_unset_by_a_run_whose_settings_are_unknown():
    assert differing_settings([seed("a", learning_rate=1, dropout=0.1), seed("b")]) == []
