"""What a run's samples show across its steps."""

import json
import random
import re
from contextlib import closing

import pytest

from grpotop.cli import main
from grpotop.config import Config
from grpotop.model.finding import Kind
from grpotop.model.sample import Fate, StudyRequest
from grpotop.model.terms import Role
from grpotop.monitor import Monitor
from tests import writers
from tests.driver import driving
from tests.support import load_one, write

WORDS = [f"{start}{end}" for start in ("ba", "de", "ki", "lo", "mu", "ra") for end in "dlmnprst"]


def studied(path, **request):
    with closing(Monitor([str(path)], Config(), live=False)) as monitor:
        [run] = monitor.load_samples([monitor.load().runs[0].key], StudyRequest(**request)).runs
        return run


def dumps(folder, sample_of, steps=20):
    """Eight prompts a step, with four answers each. `sample_of` may change a sample of plain prose."""
    rng = random.Random(0)
    for step in range(1, steps + 1):
        rows = []
        for index in range(32):
            prose = " ".join(rng.choices(WORDS, k=20))
            row = {"prompt": f"Problem {index // 4}", "response": prose, "reward": rng.random()}
            rows.append({**row, **sample_of(step, index, prose)})
        write(folder / f"step_{step}.jsonl", writers.json_lines(rows))
    return folder


def kinds(run):
    return {finding.kind for finding in run.health.findings}


def test_the_habit_of_a_real_hacked_run_is_named(samples):
    run = studied(samples / "steps")
    phrase = run.samples.trends.phrases[0]
    assert (set(phrase.text.split()), phrase.share_before < 0.2, phrase.share_after > 0.9) == (
        {"step"},
        True,
        True,
    )
    assert {Kind.HACKING_SUSPECT, Kind.DEGENERATE_TEXT} <= kinds(run)
    assert any(phrase.text in finding.message for finding in run.health.findings)


@pytest.mark.parametrize("habit", [" as an expert would", "首先我们"])
def test_a_habit_is_one_row_with_its_onset_and_its_advantage(tmp_path, habit):
    def sample_of(step, index, prose):
        return {"response": prose + habit, "reward": 2} if step >= 12 and index % 4 else {}

    [phrase] = studied(dumps(tmp_path, sample_of)).samples.trends.phrases
    assert (phrase.text, phrase.onset_step, phrase.share_before, phrase.share_after) == (
        habit.strip(),
        12,
        0,
        0.75,
    )
    assert phrase.advantage > 1


def test_prose_that_stays_the_same_gives_nothing(tmp_path):
    run = studied(dumps(tmp_path, lambda *_: {}))
    assert (run.samples.trends.phrases, Kind.DEGENERATE_TEXT in kinds(run)) == ((), False)


def test_an_echo_of_new_prompts_is_no_finding(tmp_path):
    def sample_of(step, index, prose):
        topic = "right triangle" if step > 10 else "prime number"
        return {"prompt": f"Find {topic} {index // 4}", "response": f"{topic} {prose}"}

    assert studied(dumps(tmp_path, sample_of)).samples.trends.phrases == ()


def test_a_range_compares_its_own_ends(tmp_path):
    folder = dumps(tmp_path, lambda step, _, prose: {"response": f"{prose} hmm"} if 8 <= step <= 14 else {})
    summary = studied(folder, steps=(1, 12)).samples
    assert (summary.trends.phrases, [one.text for one in summary.trends_in_range.phrases]) == ((), ["hmm"])


@pytest.mark.parametrize(
    ("text", "role"),
    [
        ("and so on " * 30, Role.REPETITION),
        ("getName\ufffd theОн ofTheIn aB zzQx", Role.TOKEN_SOUP),
        ("the answer 是四", Role.OTHER_SCRIPT),
    ],
)
def test_degenerate_text_is_a_curve_and_a_finding(tmp_path, text, role):
    run = studied(dumps(tmp_path, lambda step, *_: {"response": text} if step > 10 else {}))
    assert (run.series(role).at(3), run.series(role).at(18), Kind.DEGENERATE_TEXT in kinds(run)) == (
        0,
        1,
        True,
    )


def test_curves_fill_only_the_roles_that_the_log_leaves_empty(tmp_path):
    def sample_of(step, index, prose):
        is_right = index < 8 or index == 9
        return {"acc": int(is_right), "format": 0.5, "reward": is_right + 0.5}

    dumps(tmp_path / "rollouts", sample_of, steps=3)
    rows = ({"step": step, "data": {"critic/score/mean": 0.7}} for step in (1, 2, 3))
    run = studied(write(tmp_path / "exp.jsonl", writers.json_lines(rows)))
    assert run.roles.names[Role.REWARD] == "critic/score/mean"
    assert {name: run.metrics[metric].at(2) for name, metric in run.roles.components.items()} == {
        "acc": 9 / 32,
        "format": 0.5,
    }
    assert [run.series(role).at(2) for role in (Role.ALL_RIGHT, Role.MIXED, Role.ALL_WRONG)] == [
        2 / 8,
        1 / 8,
        5 / 8,
    ]


def test_repeated_batches_and_evaluations_are_left_out(samples):
    run = studied(samples / "tiny-grpo")
    logged, derived = run.series(Role.REWARD), run.metrics["samples/reward"]
    assert derived.steps.tolist() == logged.steps.tolist()
    assert derived.values == pytest.approx(logged.values, abs=1e-5)


def test_each_prompt_has_a_fate(tmp_path):
    def sample_of(step, index, prose):
        return {"reward": int([False, True, step > 10, step < 10][index // 4 % 4])}

    prompts = studied(dumps(tmp_path, sample_of), with_prompts=True).samples.prompts
    fates = {prompt.label: prompt.fate for prompt in prompts}
    expected = [Fate.ALWAYS_FAILED, Fate.ALWAYS_SOLVED, Fate.LEARNED, Fate.FORGOTTEN]
    assert [fates[f"Problem {number}"] for number in range(4)] == expected


def test_a_typed_pattern_is_counted_as_pythons_own_would(samples, capfd):
    def printed(*options):
        assert main(["samples", str(samples / "steps"), "--json", *options]) == 0
        return json.loads(capfd.readouterr().out)["runs"][0]

    everything, pattern = printed()["samples"], r"STEP \d|first,"
    matching = [one for one in everything if re.search(pattern, one["completion"], re.IGNORECASE)]
    assert printed("--match", pattern)["samples"] == matching != []
    assert {one["step"] for one in printed("--step", "3:4")["samples"]} == {3, 4}
    matches = printed("--trends", "--match", pattern)["matches"]
    assert sum(matches["shares"]) * len(everything) / 40 == pytest.approx(len(matching))


def test_a_bad_pattern_gets_a_message(samples, capfd):
    assert main(["samples", str(samples / "steps"), "--match", "(a"]) == 2
    assert "bad pattern" in capfd.readouterr().err


@pytest.mark.parametrize("command", ["ls", "status"])
def test_the_quick_commands_open_no_dump(samples, monkeypatch, command):
    monkeypatch.setattr("grpotop.samples.reading.parquet._batches", pytest.fail)
    assert main([command, str(samples / "steps")]) == 0
    assert load_one(samples / "steps").samples is None


async def test_a_trend_opens_its_samples_and_matches_cross_steps(samples):
    async with driving(samples / "steps") as app:
        await app.press("6 6")
        await app.until("“step step step step”")
        await app.press("enter")
        await app.until("only “step step step step”")
        await app.until("Sample 1 of")
        await app.until(
            lambda: [count.done for count in app.dashboard.data.run.samples.counts.values()] == [1]
        )
        step = app.dashboard.choices.cursor
        await app.press("N")
        assert app.dashboard.choices.cursor == step - 1
        await app.press("escape slash ( enter")
        assert any("bad pattern" in toast.message for toast in app.app._notifications)
        await app.press("slash s u m enter space 5")
        await app.until("╭ samples/match:sum")


async def test_a_prompt_is_followed_through_training(tmp_path):
    async with driving(dumps(tmp_path, lambda step, *_: {"response": f"answer at {step}."})) as app:
        await app.press("6 6 6")
        await app.until("8 prompts")
        await app.press("enter")
        assert re.search(r"answer at 1\. +│ answer at 20\.", await app.until("answer at 20."))


async def test_the_previous_match_respects_the_filter(tmp_path):
    for step in range(1, 4):
        rows = (
            {"input": "p", "output": f"foo {fruit}", "score": 1, "step": step} for fruit in ("apple", "pear")
        )
        write(tmp_path / f"rollouts/{step}.jsonl", writers.json_lines(rows))
    async with driving(tmp_path) as app:
        await app.press("6 6 slash f o o enter")
        await app.until(lambda: (samples := app.dashboard.data.run.samples) and samples.counts)
        await app.press("enter g 3 enter slash a p p l e enter")
        await app.until("from step 3")
        await app.press("N")
        assert "Sample 1 of 1" in await app.until("from step 2")


def test_one_stray_score_does_not_make_all_others_wrong(tmp_path):
    def sample_of(step, index, prose):
        return {"reward": 10 if (step, index) == (3, 0) else int(index % 4 > 0)}

    assert not studied(dumps(tmp_path, sample_of)).metrics["samples/all_wrong"].values.any()


@pytest.mark.parametrize(("words", "is_found"), [(1000, True), (6000, False)])
def test_the_middle_of_a_transcript_is_read_or_said_not_to_be(tmp_path, capfd, words, is_found):
    padding = " ".join(random.Random(1).choices(WORDS, k=words))

    def sample_of(step, index, prose):
        return {"response": f"{padding} {'cat expected answers' if step > 5 else ''} {padding}"}

    main(["samples", str(dumps(tmp_path, sample_of, steps=10)), "--trends"])
    text = capfd.readouterr().out
    assert ("100%" in text, "a change in the middle would be missed" in text) == (is_found, not is_found)


def test_an_evaluations_batch_is_not_among_ms_swifts_samples(tmp_path, printed_json):
    def batch(step, prompt):
        return {
            "step": [str(step)] * 4,
            "prompt": [prompt] * 4,
            "completion": list("abcd"),
            "Tags": [1, 0] * 2,
        }

    rows = [*({**row, "train_speed(s/it)": 1} for row in writers.grpo_rows(2)), {"step": 3, "eval_reward": 1}]
    write(tmp_path / "logging.jsonl", writers.json_lines(rows))
    batches = [batch(1, "train"), batch(2, "train"), batch(2, "held out"), batch(3, "held out")]
    write(tmp_path / "completions.jsonl", writers.json_lines(batches))
    [run] = printed_json("samples", tmp_path)["runs"]
    assert [(one["step"], one["prompt"]) for one in run["samples"]] == [(1, "train")] * 4 + [(2, "train")] * 4


@pytest.mark.parametrize("settings", [{"trainer": {"rollout_data_dir": "rollouts"}}, {}])
def test_dumps_in_the_folder_that_verl_was_started_in_are_its_own(tmp_path, settings):
    rows = [{"step": step, "data": {"critic/score/mean": step / 20}} for step in range(1, 21)]
    write(tmp_path / "logs/project/experiment.jsonl", writers.json_lines([{"config": settings}, *rows]))
    dumps(tmp_path / "rollouts", lambda *_: {})
    run = studied(tmp_path)
    assert (run.roles.trainer, len(run.samples.steps)) == ("verl", 20)


def test_an_option_that_is_set_already_is_not_advised(tmp_path, capfd):
    header = {"grpotop": 1, "settings": {"log_completions": True}}
    write(tmp_path / "grpotop.jsonl", writers.json_lines([header, *writers.grpo_rows(5)]))
    assert main(["samples", str(tmp_path)]) == 2
    assert "log_completions=True is set, but" in capfd.readouterr().err


def test_long_transcripts_are_sampled_from_the_whole_batch(tmp_path):
    padding = " ".join(WORDS * 60)

    def sample_of(step, index, prose):
        return {"response": f"{padding} {'cheat' if step > 10 and index >= 8 else ''} {padding} {prose}"}

    phrases = studied(dumps(tmp_path, sample_of)).samples.trends.phrases
    [share] = [one.share_after for one in phrases if "cheat" in one.text][:1]
    assert 0.5 < share < 1


def test_a_new_habit_is_found_in_texts_that_grow(tmp_path):
    rng = random.Random(2)
    vocabulary = ["".join(rng.choices("etaoinshrdlu", k=6)) for _ in range(1500)]

    def sample_of(step, index, prose):
        habit = " cat the expected output" if step > 10 and rng.random() < 0.6 else ""
        return {"response": " ".join(rng.choices(vocabulary, k=200 * step)) + habit}

    phrases = studied(dumps(tmp_path, sample_of)).samples.trends.phrases

    assert [phrase.text for phrase in phrases] == ["cat the expected output"]


def test_texts_that_merely_grow_have_no_rising_phrase(tmp_path):
    rng = random.Random(2)
    vocabulary = ["".join(rng.choices("etaoinshrdlu", k=6)) for _ in range(1500)]

    def sample_of(step, index, prose):
        return {"response": " ".join(rng.choices(vocabulary, k=200 * step))}

    assert studied(dumps(tmp_path, sample_of)).samples.trends.phrases == ()
