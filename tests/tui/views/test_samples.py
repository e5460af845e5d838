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
        await app.until("3 found in 3 steps")
        await app.press("N")
        assert "Sample 1 of 1" in await app.until("from step 2")


def typed(text):
    return " ".join("space" if character == " " else character for character in text)


def inverted_at_step_7(step, index, prose):
    is_right = index % 2
    cheats = step == 7 and index == 4
    return {
        "response": "a cheat" if cheats else prose,
        "accuracy": is_right,
        "reward": is_right + 5 * cheats,
        "source": "hard" if index < 16 else "easy",
        "finish_reason": "length" if cheats else "stop",
    }


async def test_an_answer_of_the_audit_opens_the_groups_that_show_it(tmp_path):
    async with driving(dumps(tmp_path, inverted_at_step_7)) as app:
        await app.press("6 6 6 6")
        await app.until("Seldom: 1 of 160 groups")
        await app.until("source = hard")
        await app.press("enter")
        screen = await app.until("4 of 32 samples from step 7")
        assert re.search(r" 7 cut +a cheat", screen)
        assert "source hard" in screen


async def test_the_audit_follows_a_live_run(tmp_path):
    async with driving(dumps(tmp_path, inverted_at_step_7, steps=6)) as app:
        await app.press("6 6 6 6")
        await app.until("No: 0 of 48 groups")
        dumps(tmp_path, inverted_at_step_7, steps=7)
        await app.until("1 of 56 groups")


async def test_conditions_search_every_step(tmp_path):
    async with driving(dumps(tmp_path, inverted_at_step_7)) as app:
        await app.press("6")
        await app.until("from step 20")
        await app.press(f"slash {typed('accuracy=0 advantage>1')} enter")
        await app.until("1 found in 1 step")
        assert "from step 7" in await app.until("a cheat")
        await app.press(f"slash {typed('sorce=hard')} enter")
        await app.until(lambda: any("may use reward" in toast.message for toast in app.app._notifications))


async def test_two_humps_of_length_show_in_view_3(tmp_path):
    folder = dumps(tmp_path, lambda step, index, _: {"response": "x" * (900 if index % 4 else 100)})
    async with driving(folder) as app:
        await app.press("3")
        screen = await app.until(lambda: "at step 20" in app.screen)
        assert re.search(r"900 +█+│▇+ 75%", screen)
        assert re.search(r"100 +▓+│▇+ 25%", screen)
        assert "at step 19" in await app.press("g 1 9 enter")


async def test_the_logs_share_of_cut_off_answers_marks_the_longest_as_a_guess(tmp_path):
    rows = [{"step": step, "reward": 0.5, "completions/clipped_ratio": 1 / 32} for step in (1, 2)]
    write(tmp_path / "metrics.jsonl", writers.json_lines(rows))
    dumps(tmp_path / "samples", lambda step, index, prose: {"response": "x" * (99 - index)}, steps=2)
    async with driving(tmp_path) as app:
        await app.press("6")
        assert (await app.until("99 cut?")).count("cut?") == 1
