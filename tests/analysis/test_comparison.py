"""Groups of seeds, their ranking, and the table and charts that compare runs."""

import json
import math
import re
from dataclasses import replace
from statistics import mean, stdev
from xml.etree import ElementTree

import numpy as np
import pytest

from grpotop.analysis.comparison.contests import compare, left_out_text
from grpotop.analysis.filters import run_matches
from grpotop.analysis.significance import differ_from_first, pair_p_values, two_sided_p
from grpotop.cli import main
from grpotop.config import config_path
from grpotop.model.run import Progress, State
from grpotop.widgets.names import shortened_apart
from tests import writers
from tests.driver import driving
from tests.support import load, run_of, write


def seed(name, reward=1.0, steps=60, state=State.FINISHED, limit=60, metrics=None, **settings):
    run = run_of({"reward": [reward] * steps, **(metrics or {})}, settings=settings)
    return replace(run, key=name, name=name, progress=Progress(state, steps, limit))


def grouping(*runs):
    return sorted([run.name for run in group.runs] for group in compare(runs).groups)


def test_compare_agrees_with_an_independent_computation(sweep, printed_json):
    means = {}
    for path in sweep.glob("grid/*/checkpoint-60/trainer_state.json"):
        rate, beta = map(float, re.match(r"lr(.*)_beta(.*)_seed", path.parents[1].name).groups())
        rows = json.loads(path.read_bytes())["log_history"]
        rewards = [row["reward"] for row in rows if "reward" in row and row["step"] >= 55]
        means.setdefault((rate, beta), []).append(mean(rewards))
    groups = {
        tuple(one["settings"].values()): one for one in printed_json("compare", sweep / "grid")["groups"]
    }
    assert list(groups) == sorted(means, key=lambda key: -mean(means[key]))
    for key, group in groups.items():
        assert (group["mean"], group["spread"]) == pytest.approx((mean(means[key]), stdev(means[key])))
        assert (group["first_step"], group["step"], len(group["runs"])) == (55, 60, 3)
    assert (groups[0.002, 0]["within_noise"], groups[0.0001, 0.04]["within_noise"]) == (True, False)


def test_students_distribution_against_its_tables():
    t, freedom = np.array([(12.706, 1), (4.303, 2), (2.776, 4), (2.228, 10), (1.984, 100)]).T
    assert two_sided_p(t, freedom) == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize(("groups", "seeds"), [(2, 3), (6, 2), (6, 3), (20, 3), (6, 10)])
def test_a_sweep_with_no_true_difference_rarely_gets_one(groups, seeds):
    sweeps = np.random.default_rng(0).normal(size=(400, groups, seeds)).tolist()
    declared = [any(differ_from_first(sorted(one, key=mean, reverse=True))) for one in sweeps]
    assert mean(declared) < 0.075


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
    assert compare(runs).settings == ("dropout",)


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


def test_welchs_test_against_a_worked_example():
    """Both variances are 1, so t is 3 / √(2/3) with 4 degrees of freedom."""
    assert pair_p_values([[4, 5, 6], [1, 2, 3]]) == pytest.approx([0.02131], abs=1e-5)


@pytest.mark.parametrize(
    ("theirs", "verdict"),
    [
        ([0.467] * 2, "tied seeds: cannot be told"),
        ([0.467, 0.471], "behind, within noise"),
        ([0.467] * 5, "worse"),
    ],
)
def test_seeds_that_tie_are_no_certainty(theirs, verdict):
    runs = [seed(f"a_seed{n}", 0.5) for n in range(len(theirs))]
    runs += [seed(f"b_seed{n}", reward) for n, reward in enumerate(theirs)]
    assert compare(runs).groups[1].verdict.value == verdict


def test_one_nan_drops_no_seed_and_only_nan_is_given_as_the_reason():
    runs = [
        seed("a_seed1", metrics={"reward": [2] * 58 + [math.nan, 2]}),
        seed("a_seed2", metrics={"reward": [2] * 40 + [math.nan] * 20}),
    ]
    [contest] = compare(runs).contests
    assert list(contest.groups[0].values.values()) == [2]
    assert "a_seed2 (its reward is not finite there)" in left_out_text(contest.groups, contest)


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


def test_a_tie_has_no_winner():
    assert [group.verdict.value for group in compare([seed("a"), seed("b"), seed("c", 0)]).groups][:2] == [
        "tied"
    ] * 2


def test_an_evaluation_that_stands_in_for_reward_is_ranked_apart():
    evaluated = replace(run_of({"eval_reward": [2] * 60}), key="b", name="b")
    assert [group.verdict.value for group in compare([seed("a"), evaluated]).groups] == ["alone", "alone"]


def test_runs_with_no_reward_are_ranked_by_validation_or_named(tmp_path, capfd):
    def compared(name, **metrics):
        write(
            tmp_path / f"{name}.jsonl", writers.json_lines({"step": step, **metrics} for step in range(1, 10))
        )
        assert main(["compare", str(tmp_path)]) == 0
        return capfd.readouterr().out

    assert "By eval at step 9" in compared("a", loss=1, val_accuracy=0.5)
    text = compared("b", loss=1, episode_reward=0.5)
    assert "The measure is episode_reward, guessed from its name." in text
    assert "a (logs no reward)" in text


def test_with_no_seed_recorded_only_numbered_names_are_repeats():
    runs = (seed(name, learning_rate=1) for name in ("base1", "base2", "no-kl", "long"))
    assert grouping(*runs) == [["base1", "base2"], ["long"], ["no-kl"]]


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


@pytest.mark.parametrize(
    ("odd", "last_step"),
    [
        ({"steps": 50, "state": State.QUIET}, 60),
        ({"steps": 5, "limit": 5}, 60),
        ({"steps": 40, "limit": 40}, 40),
        ({"steps": 57, "state": State.LIVE}, 57),
    ],
)
def test_one_short_run_does_not_shrink_the_steps(odd, last_step):
    [contest] = compare([seed("a_seed1"), seed("a_seed2"), seed("a_seed3", **odd)]).contests
    assert (contest.steps.last, len(contest.groups[0].values)) == (last_step, 2 if last_step == 60 else 3)


def test_one_seed_cannot_be_told_and_other_rewards_are_ranked_apart():
    other = seed("c", 9, metrics={"rewards/style/mean": [9] * 60, "reward_std": [1] * 60})
    first, second = compare([seed("a_seed1", 2), seed("a_seed2", 2.1), seed("b", 0), other]).contests
    assert [(group.name, group.is_within_noise) for group in first.groups] == [("a", True), ("b", None)]
    assert [group.verdict.value for group in second.groups] == ["alone"]


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("learning_rate>1e-4", 15),
        ("lr >= 0.002 beta!=0 seed1", 2),
        ("reward<0.1", 1),
        ("bf16=true", 0),
        ("x>1", 0),
    ],
)
def test_conditions(sweep, query, count):
    assert sum(run_matches(query, run) for run in load(sweep / "grid")) == count


def test_runs_sort_by_their_numbers_and_ls_gives_a_recent_mean(sweep, capfd):
    main(["ls", str(sweep / "grid")])
    heading, *rows = capfd.readouterr().out.splitlines()
    assert [row.partition("_")[0] for row in rows[::3]] == [
        f"lr0.{n}" for n in ("0001", "0005", "0005", "002", "002", "01")
    ]
    assert ("RECENT REWARD" in heading, rows[0].split()[3]) == (True, "0.6458")


@pytest.mark.parametrize("width", [6, 9, 14, 20])
def test_no_two_names_are_shortened_to_one(sweep, width):
    names = (
        *(path.name for path in sweep.glob("grid/*")),
        "response_length/clip_ratio",
        "prompt_length/clip_ratio",
    )
    texts = shortened_apart(names, width).values()
    assert (len(set(texts)), max(map(len, texts)) <= width) == (len(names), True)


def test_the_users_own_settings_are_read_and_a_secret_is_not(tmp_path, printed_json, capfd):
    for name, rank in (("a", 8), ("b", 16)):
        header = {
            "grpotop": 1,
            "settings": {"learning_rate": 1, "my": {"rank": rank}, "dataset": f"s3://me:pw@{name}"},
        }
        write(tmp_path / name / "grpotop.jsonl", writers.json_lines([header, *writers.grpo_rows(5)]))
    write(config_path(), b'settings = ["my.rank"]')
    assert {"my.rank": 8, "dataset": "s3://me:***@a"} in [
        one["settings"] for one in printed_json("compare", tmp_path)["groups"]
    ]
    write(config_path(), b'settings = ["hub_token"]')
    assert (main(["compare", str(tmp_path)]), "credential" in capfd.readouterr().err) == (2, True)


async def test_groups_are_ranked_marked_and_drawn_under_one_legend(sweep):
    async with driving(sweep / "grid") as app:
        screen = await app.press("8 8")
        assert re.search(r"over steps 55-60.*?0.002 +0.04 +3 +1.22 ± 0.10 +1 +best", screen, re.DOTALL)
        screen = await app.press("home space down space 1")
        assert screen.count("beta: a 0.04 (3 seeds)   b 0 (3 seeds)") == 1
        rewards = [run.metrics["reward"].at(None) for run in load(*sweep.glob("grid/lr0.002_beta0_*"))]
        assert f" b {mean(rewards):.3g} " in screen
        assert "by eval" in await app.press("8 m")


@pytest.mark.parametrize(
    ("metric", "missing"), [("reward", "validation score"), ("val_accuracy", "training reward")]
)
async def test_the_measure_key_says_what_is_missing(tmp_path, metric, missing):
    write(
        tmp_path / "a.jsonl", writers.json_lines({"step": step, "loss": 1, metric: 0.5} for step in range(9))
    )
    async with driving(tmp_path) as app:
        await app.press("8 8 m")
        assert [missing in one.message for one in app.app._notifications] == [True]


async def test_the_chart_says_which_line_is_the_best(sweep):
    async with driving(sweep / "grid") as app:
        screen = await app.press("8 8 end")
        best, this = (
            float(re.search(rf"{label} +(\d[.\d]*)", screen)[1]) for label in ("the best", "this group")
        )
        assert best > this


async def test_a_narrow_table_still_tells_its_groups_apart(sweep):
    async with driving(sweep / "grid", size=(60, 15)) as app:
        assert re.search(r"0.002 +0.04 +3 +1.22 ± 0.10 +best", await app.press("8 8"))


async def test_a_filter_keeps_every_seed_of_a_group(sweep):
    async with driving(sweep / "grid") as app:
        assert re.search(r"3 +1.22 ± 0.10", await app.press("8 8 slash s e e d 1 enter"))


async def test_one_key_marks_all_that_the_filter_shows(sweep):
    async with driving(sweep / "grid") as app:
        await app.press("8 slash l r > 0 . 0 0 5 enter a")
        assert "seed: a 1   b 2   c 3" in await app.press("1")
        assert "▼learning_rate" in await app.press("8 a s s s")
        assert not app.dashboard.choices.marked


async def test_the_picture_key_overwrites_nothing(sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    taken = write(tmp_path / "grpotop-twelve-checkpoints-overview.svg", b"mine")
    async with driving(sweep / "twelve-checkpoints") as app:
        await app.press("p")
        await app.until("Saved")
    assert taken.read_bytes() == b"mine"
    assert "Reward" in "".join(ElementTree.parse(taken.with_stem(f"{taken.stem}-2")).getroot().itertext())


def test_svg_needs_no_terminal_and_keeps_text_as_text(tmp_path, capfd):
    log = write(tmp_path / "<script>&/metrics.jsonl", writers.json_lines([{"step": 1, "reward": math.pi}]))
    assert main([str(log), "--svg", str(tmp_path / "frame.svg"), "--view", "groups"]) == 0
    assert "<script>&" in "".join(ElementTree.parse(tmp_path / "frame.svg").getroot().itertext())
    assert (main(["--svg", str(log)]), log.read_bytes()[:1]) == (2, b"{")


async def test_a_trend_is_flat_only_where_the_noise_would_show_a_change(tmp_path):
    noise = np.random.default_rng(0).normal(size=60)
    rewards = {
        "level": 1 + 0.01 * noise,
        "noisy": np.linspace(0.5, 1.2, 60) + noise,
        "fallen": np.concatenate([np.linspace(0.2, 1, 20), np.ones(30), np.full(10, 0.25)]) + 0.02 * noise,
    }
    for name, values in rewards.items():
        rows = ({"step": step, "reward": value} for step, value in enumerate(values))
        write(tmp_path / f"{name}.jsonl", writers.json_lines(rows))
    async with driving(tmp_path) as app:
        await app.press("8")
        screen = await app.until("collapsed")
    trends = re.findall(r"○ (level|noisy|fallen) .*?(flat|can't tell|collapsed)", screen)
    assert dict(trends) == {"level": "flat", "noisy": "can't tell", "fallen": "collapsed"}


async def test_hundreds_of_settings_do_not_hide_a_runs_sources(tmp_path):
    header = {"grpotop": 1, "settings": {"beta": 0.04, **{f"a{number}": number for number in range(300)}}}
    write(tmp_path / "grpotop.jsonl", writers.json_lines([header, *writers.grpo_rows(5)]))
    async with driving(tmp_path) as app:
        assert re.search(r"beta +0.04.*Sources.*Other settings.*a0 +0", await app.press("8"), re.DOTALL)
