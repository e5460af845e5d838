import numpy as np
import pytest
from msgspec.structs import replace

from grpotop.analysis.comparison.seeds import seed_groups
from grpotop.model.run import Roles
from tests.analysis.comparison.support import seed


def grouping(*runs):
    return sorted([run.name for run in group] for group in seed_groups(runs))


def test_no_runs_make_no_groups():
    assert grouping() == []


def test_only_seeds_and_folders_may_differ():
    runs = [
        seed("a", learning_rate=1, seed=1, output_dir="a", _name_or_path="qwen"),
        seed("b", learning_rate=1, seed=2, output_dir="b"),
        seed("other model", learning_rate=1, seed=3, _name_or_path="llama"),
        seed("other setting", learning_rate=1, seed=4, epsilon_high=0.28),
    ]
    assert grouping(*runs) == [["a", "b"], ["other model"], ["other setting"]]


def test_any_number_that_differs_parts_runs_unless_it_is_of_the_launch():
    def launched(name, number, **settings):
        own = {"seed": number, "engine.seed": number, "master_port": 29500 + number, "slurm_job_id": number}
        return seed(name, learning_rate=1, **own, **settings)

    runs = [
        launched("calm-river-1", 1, dropout=0.0),
        launched("warm-cloud-2", 2, dropout=0.0),
        launched("bold-field-3", 3, dropout=0.3),
        launched("unset-4", 4),
    ]
    assert grouping(*runs) == [["bold-field-3"], ["calm-river-1", "warm-cloud-2"], ["unset-4"]]


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        ("drop0.0_seed0 drop0.0_seed1 drop0.3_seed2 drop0.3_seed3", 2),
        ("a_seed0_8812731 a_seed1_8812732 a_seed2_3fa9c01d", 1),
        ("a_seed0_a8f3k2x9 a_seed1_gpu3 a_seed2_resumed a_seed3/v1-20260101-101500", 1),
        ("0_seed=0 1_seed=1 2_seed=2", 1),
        ("a_3fa9c01_seed0 a_3fa9c01_seed1 a_77b2e4d_seed2 a_77b2e4d_seed3", 2),
        ("data_100000_seed0 data_200000_seed1", 2),
    ],
)
def test_names_that_differ_by_more_than_a_seed_part_runs_with_like_settings(names, groups):
    runs = (seed(name, learning_rate=1, seed=number) for number, name in enumerate(names.split()))
    assert len(grouping(*runs)) == groups


def test_other_data_shows_in_the_epoch():
    def with_prompts(name, prompts):
        return seed(name, metrics={"epoch": np.arange(1, 61) / prompts}, learning_rate=1, seed=ord(name))

    assert grouping(with_prompts("a", 700), with_prompts("b", 700), with_prompts("c", 900)) == [
        ["a", "b"],
        ["c"],
    ]


def test_one_seed_twice_is_not_two_seeds():
    runs = [seed(f"{code}_seed{n}", learning_rate=1, seed=n) for code in ("new", "old") for n in (1, 2)]
    assert grouping(*runs) == [["new_seed1", "new_seed2"], ["old_seed1", "old_seed2"]]


def test_without_settings_names_decide():
    names = ["lr1-s1", "lr1-s2", "lr2-seed=1", "run1", "run2"]
    assert grouping(*(seed(name, max_steps=60) for name in names)) == [
        names[:2],
        *([one] for one in names[2:]),
    ]


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        ("a_s42 a_s123 a_s512", 1),
        ("a a_seed2", 1),
        ("a_seed1_20260716T115219Z a_seed2_2026-07-17_09-00-01", 1),
        ("a_seed1_20260716_1152 a_seed1_20260717_0900", 2),
        ("a_20260716_1152 a_20260717_0900", 2),
        ("a_s500 a_s1024", 2),
    ],
)
def test_which_names_differ_only_by_a_seed(names, groups):
    assert len(grouping(*map(seed, names.split()))) == groups


def test_with_no_seed_recorded_only_numbered_names_are_repeats():
    runs = (seed(name, learning_rate=1) for name in ("base1", "base2", "no-kl", "long"))
    assert grouping(*runs) == [["base1", "base2"], ["long"], ["no-kl"]]


def test_a_seed_with_no_rows_does_not_join_runs_that_differ():
    waiting = replace(seed("x_seed1", learning_rate=1, seed=1), metrics={}, roles=Roles())
    plain = seed("x_seed2", metrics={"rewards/acc/mean": [1] * 60}, learning_rate=1, seed=2)
    other = seed("x_seed3", metrics={"rewards/format/mean": [1] * 60}, learning_rate=1, seed=3)
    assert len(grouping(waiting, plain, other)) == 2
