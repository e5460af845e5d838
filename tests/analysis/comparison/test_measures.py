from grpotop.analysis.comparison.measures import series_of
from tests.support import run_of


def test_the_end_of_a_name_finds_a_training_metric_and_never_an_evaluation():
    run = run_of({"reward": [0], "train/depth": [1], "val/depth": [2], "val/width": [3]})
    assert (series_of(run, "depth").at(None), series_of(run, "width").at(None)) == (1, None)


def test_the_end_of_two_names_finds_neither():
    assert not series_of(run_of({"reward": [0], "a/depth": [1], "b/depth": [2]}), "depth")
