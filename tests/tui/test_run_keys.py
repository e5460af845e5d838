"""The baseline, names, notes, hiding and figures."""

import pytest

from grpotop.state_file import change_state, load_state
from tests import writers
from tests.driver import driving
from tests.support import append, load_one, wait_for, write


@pytest.fixture
def runs(tmp_path):
    write(tmp_path / "runs/old/metrics.jsonl", writers.json_lines(writers.grpo_rows(80)), age_seconds=9000)
    slower = [{**row, "learning_rate": 5e-7} for row in writers.grpo_rows(30, seed=1)]
    write(tmp_path / "runs/new/metrics.jsonl", writers.json_lines(slower), age_seconds=600)
    return tmp_path / "runs"


async def test_the_baseline_is_remembered_and_read_from_outside_the_paths(runs):
    async with driving(runs / "old") as app:
        await app.press("B")
        await app.until("This run is the baseline")
    async with driving(runs / "new") as app:
        await app.until("baseline ⠒⠒ old: too noisy to tell")
        await app.until("at steps 26-30")
        assert app.dashboard.view.charts(app.dashboard.data).panels[0].chart.baseline
        assert "learning_rate, from step 1" in await app.press("8")


async def test_a_name_and_a_note_are_shown_and_reach_the_commands(runs, printed_json):
    async with driving(runs / "new") as app:
        await app.press("R x 1 enter W s l o w enter")
        await app.until(lambda: " x1 " in app.screen and "note: slow" in app.screen)
    assert [(run["name"], run["note"]) for run in printed_json("ls", "--json", runs)["runs"]] == [
        ("x1", "slow"),
        ("old", None),
    ]
    assert [path.name for path in (runs / "new").iterdir()] == ["metrics.jsonl"]


async def test_a_hidden_run_leaves_the_list_and_can_be_shown_again(runs):
    async with driving(runs) as app:
        await app.press("H")
        await app.until("V: 1 hidden")
        assert [run.name for run in app.dashboard.snapshot.runs] == ["old"]
        await app.press("V left_square_bracket H V")
        await app.until(lambda: len(app.dashboard.snapshot.runs) == 2)


async def test_a_hidden_run_comes_back_when_it_is_launched_again(runs):
    async with driving(runs) as app:
        await app.press("H")
        await app.until("V: 1 hidden")
        append(runs / "new/metrics.jsonl", writers.json_lines(writers.grpo_rows(31, 31)))
        await app.until(lambda: len(app.dashboard.snapshot.runs) == 2)


async def test_a_note_from_another_pane_appears(runs):
    async with driving(runs / "new") as app:
        change_state(lambda state: state.with_label(app.dashboard.data.run, note="from elsewhere"))
        await app.until("note: from elsewhere")


def test_a_note_on_a_console_stays_once_the_run_has_an_output_folder(tmp_path):
    rows = list(writers.grpo_rows(20))
    console = load_one(write(tmp_path / "train.log", writers.trl_console(rows, 100)))
    change_state(lambda state: state.with_label(console, note="early"))
    write(tmp_path / "out/checkpoint-20/trainer_state.json", writers.trainer_state(rows))
    run = load_one(tmp_path)
    assert (run.name, run.note) == ("out", "early")


def test_a_run_is_called_by_the_trainers_run_name(tmp_path):
    header = {"grpotop": 1, "settings": {"run_name": "wide-clip", "output_dir": "out"}}
    write(tmp_path / "out/grpotop.jsonl", writers.json_lines([header, *writers.grpo_rows(5)]))
    assert load_one(tmp_path).name == "wide-clip"


async def test_the_figure_key_never_overwrites_a_file(runs, monkeypatch):
    monkeypatch.chdir(runs)
    first = write(runs / "grpotop-new-metric.png", b"mine")
    async with driving(runs / "new") as app:
        await app.press("5 F")
        await app.until("Saved")
    assert first.read_bytes() == b"mine"
    assert (runs / "grpotop-new-metric-2.png").read_bytes().startswith(b"\x89PNG")


async def test_an_overlay_keeps_the_components_and_gives_values_at_one_step(runs):
    async with driving(runs) as app:
        screen = await app.press("8 space down 1")
        assert "Reward at 30: a" in screen and "accuracy at 30: a" in screen


async def test_a_pinned_metric_appears_on_the_overview(runs):
    async with driving(runs / "new") as app:
        app.dashboard.toggle_pin("loss")
        assert "╭ loss" in await app.press("1")
        wait_for(lambda: load_state().pins == ("loss",))


async def test_tokens_are_a_choice_for_the_x_axis(tmp_path):
    rows = [{**row, "num_tokens": 100_000 * row["step"]} for row in writers.grpo_rows(50)]
    write(tmp_path / "metrics.jsonl", writers.json_lines(rows))
    async with driving(tmp_path) as app:
        screen = await app.press("x")
        assert " 4M " in screen and " tokens" in screen.splitlines()[-1]
