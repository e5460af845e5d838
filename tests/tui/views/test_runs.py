import re

import numpy as np

from tests import writers
from tests.driver import driving
from tests.support import write


async def test_one_key_marks_all_that_the_filter_shows(sweep):
    async with driving(sweep / "grid") as app:
        await app.press("8 slash l r > 0 . 0 0 5 enter a")
        assert "seed: a 1   b 2   c 3" in await app.press("1")
        assert "↓learning_rate" in await app.press("8 a s s s")
        assert not app.dashboard.choices.marked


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


async def test_the_table_names_each_runs_cause(causes):
    async with driving(causes / "too_easy", causes / "memory_leak", size=(160, 45)) as app:
        await app.press("8")
        assert "memory leak (likely)" in await app.until("prompts too easy (likely)")
