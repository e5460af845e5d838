import re

import pytest

from tests import writers
from tests.analysis.timed_runs import verl_log
from tests.driver import driving
from tests.support import write


async def test_a_forks_own_timer_is_named_if_it_fits_the_gap(tmp_path):
    timers = {"gen": 50, "generate_sequences": 45, "second_try": 30, "update_actor": 20, "step": 100}
    row = {"actor/pg_loss": 1, **{f"timing_s/{name}": seconds for name, seconds in timers.items()}}
    write(tmp_path / "a.jsonl", writers.json_lines({"step": step, **row} for step in range(1, 4)))
    async with driving(tmp_path) as app:
        screen = await app.press("9 9")
    assert "unaccounted 30%" in screen
    assert re.search(r"no known phase, which may overlap: timing_s/second_try 30% *\n", screen)


async def test_the_page_gives_the_shares_in_one_line(tmp_path, samples):
    async with driving(verl_log(tmp_path, 0, is_inside=False)) as app:
        assert "generation 60% · update 25% · log-probabilities 10% · unaccounted 5%" in await app.press(
            "9 9"
        )
    async with driving(samples / "steps") as app:
        assert "Tokens a second" in await app.press("9 9")


@pytest.mark.parametrize("keys", ["9 9 x F", "8 a 9 9 F"])
async def test_the_figure_of_the_shares_can_be_saved(tmp_path, monkeypatch, keys):
    monkeypatch.chdir(tmp_path)
    for name, seconds in (("a", 50), ("b", 60)):
        timers = {"timing_s/gen": seconds, "timing_s/update_actor": 20, "timing_s/old_log_prob": 9}
        row = {"actor/pg_loss": seconds, "timing_s/step": 100, **timers}
        rows = ({"step": step, "timestamp": writers.START + 100 * step, **row} for step in range(1, 9))
        write(tmp_path / name / "metrics.jsonl", writers.json_lines(rows))
    async with driving(tmp_path) as app:
        await app.press(keys)
        await app.until("Saved")
    assert len(list(tmp_path.glob("*.png"))) == 1
