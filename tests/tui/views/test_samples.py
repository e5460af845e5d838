"""The pages of samples, trends and prompts."""

import re

from tests import writers
from tests.driver import driving
from tests.samples.support import dumps
from tests.support import write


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
