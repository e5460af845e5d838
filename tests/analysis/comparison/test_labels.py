from grpotop.analysis.comparison.labels import LineLabels, labels_of
from tests.analysis.comparison.support import seed


def test_no_lines_have_no_labels():
    assert labels_of([]) == LineLabels("", ())


def test_groups_are_labelled_by_their_settings_and_not_by_their_seeds():
    lines = [
        [seed("a", learning_rate=1, beta=0, seed=n) for n in (1, 2)],
        [seed("b", learning_rate=1, beta=0.04, seed=3)],
    ]
    assert labels_of(lines) == LineLabels("beta", ("0 (2 seeds)", "0.04"))


def test_names_stand_in_where_settings_do_not_tell_all_lines_apart():
    lines = [[seed(name, learning_rate=rate)] for name, rate in (("a", 1), ("b", 1), ("c", 2))]
    assert labels_of(lines) == LineLabels("", ("a", "b", "c"))
