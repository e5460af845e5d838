import re
from statistics import mean

import pytest

from tests import writers
from tests.driver import driving
from tests.support import load, write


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
