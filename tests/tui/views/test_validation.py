import re

from tests import writers
from tests.driver import driving
from tests.support import write


async def test_the_page_opens_on_the_best_and_copies_its_path(sweep):
    async with driving(sweep / "twelve-checkpoints") as app:
        await app.press("2 2")
        screen = await app.until(lambda: "▸checkpoint-100" in app.screen and "checkpoint-10 " in app.screen)
        assert re.search(r"eval_reward +0.5625 +1.125 +100 +0.9375 +rose", screen)
        assert (screen.count("◆"), screen.count("┴") > 8) == (12, True)
        await app.press("c")
        assert app.app.clipboard == str(sweep / "twelve-checkpoints/checkpoint-100")


async def test_the_overview_says_which_sets_it_shows(tmp_path):
    def log(name, **scores):
        data = {f"val-core/{key}/acc/mean@1": score for key, score in scores.items()}
        rows = ({"step": step, "data": {"critic/score/mean": step / 9, **data}} for step in range(1, 4))
        write(tmp_path / f"{name}.jsonl", writers.json_lines(rows))

    log("a", math=0.25, code=0.75)
    log("b", math=0.125)
    async with driving(tmp_path) as app:
        assert "eval: mean of 2 sets 0.5" in app.screen
        assert "eval: math a 0.25 b 0.125" in await app.press("8 a 1")
