"""Input as Textual does it: prompts, modal screens, the palette, pages and focus."""

import threading

import pytest
from msgspec.structs import replace
from textual.screen import ModalScreen
from textual.widgets import Input

from grpotop.analysis.health import CHECKS
from grpotop.model.finding import Kind
from tests import writers
from tests.driver import driving
from tests.jobs.test_jobs import trainer
from tests.support import append, write


def typed(text):
    return " ".join(text)


async def test_a_prompt_has_a_caret(samples):
    async with driving(samples / "icrm") as app:
        assert "Find: grad_norm" in await app.press(
            f"slash {typed('grdnorm')} left left left left _ left left a"
        )
        assert "Metrics /grad_norm" in await app.press("enter")
        assert "Metrics /" not in await app.press(f"slash {typed('loss')} ctrl+w")
        assert "? help" in await app.press("escape")


async def test_a_modal_screens_input_gets_the_keys(samples):
    class Question(ModalScreen):
        def compose(self):
            yield Input()

    async with driving(samples / "icrm") as app:
        await app.app.push_screen(Question())
        await app.press("")
        await app.press("a 3 q")
        assert app.app.screen.query_one(Input).value == "a3q"


async def test_help_lies_over_the_dashboard(samples):
    async with driving(samples / "icrm") as app:
        assert "redraw the screen" in await app.press("question_mark")
        assert app.app.screen.is_modal
        assert "Metrics at" not in await app.press("left escape")
        await app.press("question_mark 3")
        assert await app.until("cap 1536")


async def test_the_footer_shows_the_keys_that_work(samples):
    async with driving(samples) as app:

        async def hints_after(key):
            footer = (await app.press(key)).splitlines()[-1]
            return [hint for hint in ("s smooth", "space compare", "s sort") if hint in footer]

        assert await hints_after("1") == ["s smooth"]
        assert await hints_after("tab") == ["s smooth", "space compare"]
        assert await hints_after("6") == ["s sort"]


@pytest.mark.parametrize(
    ("query", "hit", "result"),
    [
        ("lengths", "view    lengths", "Terminated length"),
        ("bold", "run     [bold]run", " [bold]run  "),
        ("grad_n", "metric  grad_norm", "╭ grad_norm"),
        ("outliers", "action  outliers: auto", "outliers clipped"),
    ],
)
async def test_the_palette_finds_views_runs_metrics_and_actions(tmp_path, query, hit, result):
    rows = [{**row, "completions/mean_terminated_length": 9} for row in writers.grpo_rows(9)]
    write(tmp_path / "[bold]run/metrics.jsonl", writers.json_lines(rows), age_seconds=9000)
    write(tmp_path / "new/metrics.jsonl", writers.json_lines(rows))
    async with driving(tmp_path) as app:
        await app.press(f"ctrl+p {typed(query)}")
        await app.until(lambda: hit in app.screen and "view    policy" not in app.screen)
        await app.press("enter")
        assert await app.until(lambda: app.app.screen is app.dashboard and result in app.screen)


async def test_a_key_turns_its_pages_and_returns_to_the_last_one_used(samples):
    async with driving(samples / "icrm") as app:
        assert "▸rewards  validation" in await app.press("2")
        assert " rewards ▸validation" in await app.press("2")
        assert "▸validation" in await app.press("1 2")
        assert "▸rewards" in await app.press("2")


async def test_keys_move_in_the_picker_while_it_is_hidden(samples):
    async with driving(samples / "icrm", size=(80, 24)) as app:
        assert "Metrics" not in app.screen
        assert "╭ reward_std" in await app.press("down")
        assert "╭ reward " in await app.press("b up")
        assert "Metrics" not in app.screen


async def test_the_last_run_may_vanish_under_a_prompt(tmp_path):
    with trainer(tmp_path, "--output_dir=out") as process:
        async with driving(tmp_path) as app:
            await app.until("Nothing logged yet")
            await app.press("slash a")
            process.kill()
            await app.until(lambda: "● live" not in app.screen)
            assert "q quit" in await app.press("escape down escape")


async def test_settings_are_saved_off_the_apps_thread(samples, monkeypatch):
    threads = []
    monkeypatch.setattr(
        "grpotop.state_file._replace_file", lambda *_: threads.append(threading.current_thread())
    )
    async with driving(samples / "icrm") as app:
        await app.press("t space")
    assert len(threads) == 2
    assert threading.current_thread() not in threads


async def test_a_dead_monitor_is_told_and_nothing_stays_live(tmp_path, monkeypatch):
    path = write(tmp_path / "metrics.jsonl", writers.json_lines(writers.grpo_rows(5)))
    async with driving(tmp_path) as app:
        append(path, writers.json_lines(writers.grpo_rows(6, 6)))
        await app.until("● live")
        monkeypatch.setattr("grpotop.runs.stored_run.assemble", lambda *_: 1 / 0)
        append(path, writers.json_lines(writers.grpo_rows(7, 7)))
        screen = await app.until("the monitor thread stopped: ZeroDivisionError")
        assert "live" not in screen.splitlines()[0]


async def test_a_check_that_raises_is_told(samples, monkeypatch):
    faulty = replace(CHECKS[Kind.KL_BLOWUP], find=lambda evidence: {}["oops"])
    monkeypatch.setitem(CHECKS, Kind.KL_BLOWUP, faulty)
    async with driving(samples / "icrm") as app:
        assert "the kl_blowup check failed: KeyError('oops')" in app.screen
        assert "Failed, by a fault" in await app.press("7 end")


async def test_a_redraw_does_not_undo_what_was_just_typed_in_a_filter(samples):
    async with driving(samples) as app:
        app.dashboard.redraw()
        app.dashboard.run_list.apply_filter("tri")
        await app.press("x")
        assert app.dashboard.choices.run_filter == "tri"
