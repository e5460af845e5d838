"""View 9, the console."""

import re

from tests import writers
from tests.driver import driving
from tests.jobs.test_endings import OOM, SCORER, torchrun, traceback, training
from tests.support import append, write


def highlighted(screen):
    return next((line for line in screen.splitlines() if line.startswith("┃▸")), "")


def long_log(folder, ending=""):
    noise = "".join(f"noise {number}\n" for number in range(40))
    return write(
        folder / "train.log", writers.trl_console(writers.grpo_rows(60), 100, noise=noise) + ending.encode()
    )


async def test_it_opens_on_the_decisive_error_and_goes_between_errors(tmp_path):
    long_log(tmp_path, SCORER + traceback(OOM) + torchrun(1) + "noise\n" * 900)
    async with driving(tmp_path) as app:
        assert "died at step 60/100: GPU out of memory" in app.screen
        await app.press("9")
        for keys, words in (
            ("", "CUDA out of memory"),
            ("e", "exitcode: 1"),
            ("E", "CUDA"),
            ("E", "Traceback"),
            ("E", "no parse"),
        ):
            await app.press(keys)
            await app.until(
                lambda words=words: words in highlighted(app.screen) and "searching" not in app.screen
            )
        await app.press("c")
        assert app.app.clipboard == "ValueError: no parse"


async def test_repeated_warnings_are_listed_and_can_be_jumped_to(tmp_path):
    timeouts = "".join(f"Judge timed out after {seconds} s\n" for seconds in range(30, 37))
    path = long_log(tmp_path, timeouts + "noise\n" * 200)
    async with driving(tmp_path) as app:
        await app.press("9")
        await app.until(lambda: re.search("7.*Judge timed out after 30 s", app.screen))
        await app.press("w")
        await app.until(lambda: "after 30 s" in highlighted(app.screen))
        append(path, timeouts.encode())
        await app.until(lambda: re.search("14.*Judge timed out after 30 s", app.screen))


async def test_it_follows_the_tail_until_the_user_moves(tmp_path):
    path = long_log(tmp_path)
    async with driving(tmp_path) as app:
        await app.press("9")
        append(path, b"news one\nnews two\n")
        await app.until(lambda: "news two" in highlighted(app.screen))
        await app.press("up")
        append(path, b"news three\n" + training(61, 61))
        await app.until("step 61/")
        assert "news one" in highlighted(app.screen)
        await app.press("end")
        assert await app.until("news three")


async def test_search_steps_and_paging_reach_beyond_what_is_loaded(tmp_path):
    path = long_log(tmp_path)
    path.write_bytes(b"a needle\n" + path.read_bytes())
    async with driving(tmp_path) as app:
        await app.press("9")
        await app.until("noise 39")
        await app.press("slash N e e d l e enter")
        await app.until(lambda: "a needle" in highlighted(app.screen))
        await app.press("g 3 0 enter")
        await app.until(lambda: "| 30/100" in highlighted(app.screen))
        await app.press("m")
        await app.until(lambda: "{'loss'" not in app.screen)
        for _ in range(400):
            if "a needle" in await app.press("pageup"):
                break
        assert "a needle" in app.screen


async def test_a_run_with_no_console_says_so(samples):
    async with driving(samples / "icrm") as app:
        assert "No console log is known" in await app.press("9 e m c enter down slash a enter n")
