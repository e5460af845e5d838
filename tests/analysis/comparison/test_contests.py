import math

from msgspec.structs import replace

from grpotop.analysis.comparison.contests import compare, left_out_text
from tests.analysis.comparison.support import seed
from tests.support import run_of


def test_no_runs_make_no_contest():
    comparison = compare([])
    assert (comparison.contests, comparison.settings) == ((), ())


def test_one_nan_drops_no_seed_and_only_nan_is_given_as_the_reason():
    runs = [
        seed("a_seed1", metrics={"reward": [2] * 58 + [math.nan, 2]}),
        seed("a_seed2", metrics={"reward": [2] * 40 + [math.nan] * 20}),
    ]
    [contest] = compare(runs).contests
    assert list(contest.groups[0].values.values()) == [2]
    assert "a_seed2 (its reward is not finite there)" in left_out_text(contest.groups, contest)


def test_an_evaluation_that_stands_in_for_reward_is_ranked_apart():
    evaluated = replace(run_of({"eval_reward": [2] * 60}), key="b", name="b")
    assert [group.verdict.value for group in compare([seed("a"), evaluated]).groups] == ["alone", "alone"]


def test_the_least_truncation_wins_and_the_most_entropy_is_only_the_highest():
    runs = [
        seed(f"{name}_seed{n}", metrics=dict.fromkeys(("completions/clipped_ratio", "entropy"), [level] * 60))
        for name, base in (("low", 0.1), ("high", 0.6))
        for n, level in ((1, base), (2, base + 0.01))
    ]
    for measure, expected in (("truncation", ("low", "best")), ("entropy", ("high", "highest"))):
        first = compare(runs, measure).groups[0]
        assert (first.name, first.verdict.value) == expected


def test_scores_on_other_sets_are_ranked_apart():
    runs = [
        seed(name, metrics={"critic/score/mean": [1] * 60, f"val-core/{name}/acc/mean@1": [score] * 60})
        for name, score in (("gsm8k", 0.9), ("aime", 0.2))
    ]
    assert [group.verdict.value for group in compare(runs, "eval").groups] == ["alone", "alone"]


def test_a_reward_that_is_not_finite_wins_nothing():
    groups = compare([seed("broken", math.inf), seed("sound", 1)]).groups
    assert [(group.name, group.mean) for group in groups] == [("sound", 1), ("broken", None)]


def test_one_seed_cannot_be_told_and_other_rewards_are_ranked_apart():
    other = seed("c", 9, metrics={"rewards/style/mean": [9] * 60, "reward_std": [1] * 60})
    first, second = compare([seed("a_seed1", 2), seed("a_seed2", 2.1), seed("b", 0), other]).contests
    assert [(group.name, group.is_within_noise) for group in first.groups] == [("a", True), ("b", None)]
    assert [group.verdict.value for group in second.groups] == ["alone"]


def test_a_seed_whose_last_rows_are_mostly_nan_has_no_value():
    [contest] = compare([seed("a", metrics={"reward": [2] * 55 + [math.nan] * 5}), seed("b")]).contests
    assert [group.name for group in contest.groups if group.values] == ["b"]


def test_a_validation_score_is_not_ranked_across_sets_by_any_of_its_names():
    runs = [seed(name, metrics={f"val-core/{name}/acc/mean@1": [0.5] * 60}) for name in ("gsm8k", "aime")]
    assert [len(compare(runs, measure).contests) for measure in ("eval", "eval_reward")] == [2, 2]
