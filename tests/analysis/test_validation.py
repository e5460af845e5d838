import pytest

from grpotop.analysis.validation import trend_text, validation_score
from tests.support import run_of


def test_only_guessed_scores_of_one_kind_are_averaged():
    scores = {"val/math_acc": [0.25], "val/code_acc": [0.75], "val/text/test_score": [9]}
    score = validation_score(run_of({"reward": [1], **scores}))
    assert (score.label, score.series.at(1)) == ("mean of 2 sets", 0.5)


@pytest.mark.parametrize(
    ("scores", "trend"),
    [([1.7] * 4 + [1], "too few to tell"), ([1.7] * 6 + [1], "fell"), ([1, 1.1] * 4, "within noise")],
)
def test_a_jump_among_few_evaluations_is_not_called_noise(scores, trend):
    assert trend_text(run_of({"eval_reward": scores}).metrics["eval_reward"]) == trend
