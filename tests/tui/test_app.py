"""Each of a researcher's jobs, done by its keys on real data."""

import asyncio
import math
import os
import random
import re
import shutil
from pathlib import Path

import pytest
from rich.cells import cell_len

from grpotop.state_file import load_state
from grpotop.tui.app import Grpotop
from grpotop.tui.pages import TAB_TITLES
from tests import writers
from tests.driver import driving
from tests.support import append, load_one, write

SNAPSHOTS = Path(__file__).parents[1] / "snapshots"


def log_of(folder, last, **changes):
    """Write a log of steps up to `last`, with `changes` in every row."""
    rows = [row | changes for row in writers.grpo_rows(last)]
    return write(folder / "metrics.jsonl", writers.json_lines(rows))


@pytest.mark.parametrize("size", [(160, 45), (80, 24), (40, 10)], ids=str)
async def test_the_overview_looks_as_it_did(samples, size):
    """Set UPDATE_SNAPSHOTS=1 to accept a change."""
    run = samples / "triton-kernels"
    now = load_one(run).progress.updated_at + 300
    async with driving(run, size=size, clock=lambda: now) as app:
        snapshot = SNAPSHOTS / f"overview-{size[0]}x{size[1]}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            write(snapshot, app.screen.encode())
        assert app.screen == snapshot.read_text("utf-8")


async def test_what_happened_at_step_412(samples):
    reward = load_one(samples / "rollout-env").metrics["reward"]
    async with driving(samples / "rollout-env") as app:
        screen = await app.press("g 4 1 2 enter")
        assert f"Reward {reward.at(412):.4g}" in screen
        assert "Metrics at step 412" in screen
        assert f"Reward {reward.at(413):.4g}" in await app.press("right")
        await app.press("plus plus")
        options = app.dashboard.data.options
        assert options.first_step < 413 < options.last_step < options.first_step + 200
        assert f"Reward {reward.at(None):.4g}" in await app.press("0")


async def test_a_click_moves_the_cursor_and_a_gap_is_named(samples):
    async with driving(samples / "tiny-grpo") as app:
        await app.pilot.click("PanelGrid", offset=(30, 5))
        assert 10 < app.dashboard.choices.cursor < 30
        assert "Reward not logged" in await app.press("g 2 enter")
        assert "30s" in await app.press("x")


async def test_which_reward_drives_the_total(samples):
    async with driving(samples / "triton-kernels") as app:
        assert re.search(r"reward_code_runs .* ×1 +46%", await app.press("2"))
    async with driving(samples / "negotiation") as app:
        screen = await app.press("2")
        assert re.search(r"utility_reward_func .* ×5 ", screen)
        assert re.search(r"successful_no_deal_reward_func .* \? +dead", screen)


async def test_are_we_hitting_the_cap(samples, tmp_path):
    async with driving(samples / "icrm") as app:
        screen = await app.press("3")
        assert "cap 1536 (inferred)" in screen
        assert "Truncated 9.375%" in screen
    async with driving(log_of(tmp_path, 9, **{"completions/mean_terminated_length": 0})) as app:
        assert "Terminated length none ended" in await app.press("3")


async def test_a_trl_run_and_a_verl_run_compare_by_role(samples, tmp_path):
    write(
        tmp_path / "verl.jsonl",
        writers.json_lines({"step": step, "critic/score/mean": step / 8} for step in range(9)),
        age_seconds=9000,  # The app opens on the newest run, which must be icrm.
    )
    shutil.copytree(samples / "icrm", tmp_path / "icrm")
    async with driving(tmp_path) as app:
        await app.press("8 space down space 1")
        assert re.search(r"a icrm +b verl .*Reward a 1\.\d+ b 0\.5", await app.press("g 4 enter"), re.DOTALL)
        assert " max " in await app.press("n")
        await app.press("8 up space")
        assert list(app.dashboard.choices.marked.values()) == [1]


async def test_the_table_sorts_filters_and_shows_what_differs(samples):
    def order(screen):
        return re.findall(r"^┃. ?. ?([a-z-]{4,}) ", screen, re.MULTILINE)

    async with driving(samples) as app:
        screen = await app.press("8 s")
        assert order(screen)[:2] == ["supergames", "steps"]
        assert re.search(r"save_steps +50 +30 +500 +20", screen)
        assert order(await app.press("r"))[-1] == "supergames"
        assert order(await app.press("slash t r i enter")) == ["triton-kernels"]


async def test_what_did_the_model_write(samples):
    async with driving(samples / "tiny-grpo") as app:
        await app.press("6")
        await app.until("8 samples from step 40, the newest")
        screen = await app.until("<answer>8</answer>")
        assert re.search(r" 3 +1.5 +1 +1 +0 +18 +<answer>8</answer>", screen)  # The weights are 1, 0.5 and 2.
        await app.press("s c")
        assert app.app.clipboard == "<answer>8</answer>"
        await app.press("g 5 enter")
        await app.until("from step 5, best first")
        assert "longest first" in await app.press("s s")
        assert "<answer>" not in await app.press("slash t h i n k enter")
    async with driving(samples / "icrm") as app:
        await app.press("6")
        await app.until("log_completions=True")


async def test_a_long_hostile_completion_stays_text_and_scrolls(tmp_path):
    text = "[/INST] [bold]x \x1b[2J\x1b]0;title\x07 蓝色👩‍💻\n" + "word " * 10_000 + "THE END"
    log_of(tmp_path, 3)
    messages = [{"role": "user", "content": "hello"}]
    write(
        tmp_path / "completions.jsonl",
        writers.json_lines([{"step": ["2"], "messages": [messages], "completion": [text]}]),
    )
    async with driving(tmp_path) as app:
        await app.press("6")
        screen = await app.until(r"[/INST] [bold]x \x1b[2J\x1b]0;title\x07 蓝色")
        assert "‹user›" in screen
        assert set(map(cell_len, app.screen.splitlines())) == {160}
        assert "THE END" in await app.press("enter end")


async def test_a_finding_opens_on_its_metric_at_its_onset(samples):
    async with driving(samples / "triton-kernels") as app:
        assert "Could not be looked for" not in await app.press("7")
        assert "Could not be looked for" in await app.press("end")
        await app.press("home")
        assert "grad_norm 61.9" in await app.press("enter")
        assert app.dashboard.choices.cursor == 51
        assert "Findings" in await app.press("escape")


async def test_a_diagnosis_leads_and_its_evidence_is_charted(samples):
    async with driving(samples / "unsynced-sampler") as app:
        await app.until("The sampler is not getting the new weights (likely, since step 2)")
        screen = await app.press("7")
        assert "╰ Sampler and trainer disagree" in screen
        assert "Check that the weight sync runs" in screen
        assert len(re.findall(r"(?i)(?:gap|mean|reward|kl) [\d.]+ ", screen)) >= 3
        await app.press("enter")
        assert app.dashboard.choices.cursor == 2


async def test_pins_and_the_theme_are_remembered(samples):
    async with driving(samples / "icrm") as app:
        screen = await app.press("slash l o s s enter space escape home t")
        assert "╭ reward 4.926" in screen
        assert "╭ loss 0.0156" in screen
    assert load_state().pins == ("loss",)
    assert load_state().theme == "light"


async def test_new_data_and_new_runs_move_nothing(tmp_path):
    path = log_of(tmp_path / "m", 50)
    async with driving(tmp_path) as app:
        await app.press("down down g 2 0 enter")
        choices = app.dashboard.choices
        options = app.dashboard.data.options
        append(path, writers.json_lines(writers.grpo_rows(90, 51)))
        log_of(tmp_path / "a-newer-run", 5)
        await app.until("a-newer-run")
        await app.until("step 90")
        assert app.dashboard.choices == choices
        assert app.dashboard.data.options == options
        assert app.dashboard.data.run.name == "m"


async def test_brackets_go_round_the_runs(tmp_path):
    for name in ("alpha", "beta", "gamma"):
        log_of(tmp_path / name, 5)
    async with driving(tmp_path) as app:
        keys = ["right_square_bracket"] * 3 + ["left_square_bracket"]
        assert [(await app.press(key)).split()[0] for key in keys] == ["beta", "gamma", "alpha", "gamma"]


async def test_the_age_grows_while_nothing_arrives(samples):
    now = load_one(samples / "icrm").progress.updated_at + 300
    async with driving(samples / "icrm", clock=lambda: now) as app:
        await app.until("updated 5m ago")
        app.app.monitor.close()
        await asyncio.sleep(0.3)  # Until its last snapshot has been drawn.
        now += 120
        assert await app.until("updated 7m ago")


async def test_the_selection_follows_a_run_that_joins_another(tmp_path):
    rows = list(writers.grpo_rows(20))
    write(tmp_path / "train.log", writers.trl_console(rows, 1000), age_seconds=9000)
    log_of(tmp_path / "fresher", 5, loss=9)
    async with driving(tmp_path) as app:
        assert (await app.press("right_square_bracket")).split()[0] == tmp_path.name
        state = write(
            tmp_path / ".draft/checkpoint-20/trainer_state.json",
            writers.trainer_state(rows),
            age_seconds=9000,
        )
        state.parents[1].rename(tmp_path / "joined")
        assert (await app.until("joined")).split()[0] == "joined"


async def test_new_samples_leave_the_one_being_read_alone(tmp_path):
    def batch(step):
        words = [f"first at {step}", f"second at {step}"]
        return writers.json_lines([{"step": [str(step)] * 2, "prompt": ["p", "p"], "completion": words}])

    log = log_of(tmp_path, 3)
    dump = write(tmp_path / "completions.jsonl", batch(3))
    async with driving(tmp_path) as app:
        await app.press("6")
        await app.until("second at 3")
        await app.press("down")
        append(dump, batch(4))
        append(log, writers.json_lines(writers.grpo_rows(4, 4)))
        await app.until("step 4 ")
        await asyncio.sleep(0.3)
        assert "second at 3" in app.screen
        await app.press("0")
        await app.until("second at 4")


async def test_an_empty_folder_says_so_and_keeps_watching(tmp_path):
    async with driving(tmp_path) as app:
        assert tmp_path.name in await app.press("down 6 left space enter")
        log_of(tmp_path / "run", 5)
        await app.until("Reward")


async def test_a_new_critical_finding_rings_once_and_an_old_one_never(tmp_path):
    log_of(tmp_path / "old", 20, loss=math.nan)
    path = log_of(tmp_path / "[bold]new\x1b[0m", 20)
    bells = []
    async with driving(tmp_path) as app:

        def end_steps():
            return [finding.end_step for finding in app.dashboard.snapshot.runs[0].health.findings]

        app.app.bell = lambda: bells.append(1)
        for row in writers.grpo_rows(23, 21):
            append(path, writers.json_lines([{**row, "loss": math.nan}]))
            await app.until(lambda step=row["step"]: end_steps() == [step])
        [toast] = app.app._notifications
        assert bells == [1]
        assert toast.markup is False
        assert toast.message.startswith(r"[bold]new\x1b[0m: loss is NaN at step 21")


@pytest.mark.parametrize("seed", range(4))
async def test_random_keys_while_files_change(samples, sweep, tmp_path, private_home, monkeypatch, seed):
    monkeypatch.chdir(private_home)  # Some keys save a picture in the current folder.
    rng = random.Random(seed)
    rows = [row for section in Grpotop.help_sections().values() for row in section]
    bound = {key for row in rows for binding in row.bindings for key in binding.key.split(",")}
    keys = sorted(bound - {"q", "ctrl+c", "ctrl+p", "ctrl+z", "p"})
    shutil.copytree(samples / "tiny-grpo", tmp_path / "tiny")
    for run in sweep.glob("grid/lr0.002*"):
        shutil.copytree(run, tmp_path / run.name)
    write(tmp_path / "empty/trainer_state.json", writers.trainer_state([]))
    async with driving(tmp_path) as app:
        for turn in range(120):
            if rng.random() < 0.15:
                if rng.random() < 0.2:
                    shutil.rmtree(tmp_path / "live", ignore_errors=True)
                else:
                    log_of(tmp_path / "live", turn)
            if rng.random() < 0.08:
                await app.pilot.resize_terminal(*rng.choice([(1, 1), (9, 4), (40, 10), (80, 24), (250, 70)]))
            await app.press(" ".join(rng.choices([*keys, "enter", "escape"], k=3)))
        await app.pilot.resize_terminal(160, 45)
        assert "1 Overview" in await app.press("escape escape escape 1")
        assert set(map(cell_len, app.screen.splitlines())) == {160}


async def test_a_constant_series_gives_its_room_to_those_that_move(samples):
    async with driving(samples / "triton-kernels", size=(80, 24)) as app:
        assert "At every step:  Policy clip 0%" in app.screen
        assert re.findall(r"╭ (\w+)", app.screen) == ["Reward", "Components", "Length", "Truncated"]


async def test_the_picker_groups_by_prefix_and_keeps_names_apart(tmp_path):
    names = [
        f"{side}_length_of_the_turn/{statistic}"
        for side in ("prompt", "answer")
        for statistic in ("clip_ratio", "max")
    ]
    async with driving(log_of(tmp_path, 5, **dict.fromkeys(names, 1))) as app:
        assert " more: press m" in app.screen
        assert "prompt_length_of_the_turn/ " in await app.press("m")
        assert len(set(re.findall(r"^┃ (\S*/clip_ratio) ", app.screen, re.MULTILINE))) == 2


async def test_the_hint_about_checkpoints_is_for_runs_that_may_be_alive(tmp_path):
    for age_seconds in (600, 10**6):
        write(
            tmp_path / "checkpoint-57/trainer_state.json",
            writers.trainer_state(writers.grpo_rows(57), max_steps=100),
            age_seconds=age_seconds,
        )
        async with driving(tmp_path) as app:
            assert " 57% " in app.screen
            assert ("Checkpoints only" in app.screen) == (age_seconds == 600)


@pytest.mark.parametrize("size", [(80, 24), (60, 15)], ids=str)
async def test_every_view_and_page_can_be_found_in_a_small_terminal(samples, size):
    async with driving(samples / "steps", size=size) as app:
        screen = await app.press("6")
        assert all(re.search(rf"{key} ?{title[:3]}", screen) for key, title in TAB_TITLES.items())
        assert "6 trends" in screen.splitlines()[-1]
