"""Causes that show in the completions. Each run here is written to disk, and read as a user's would be."""

import random

import pytest

from tests import writers
from tests.analysis.health.causes.support import NO_CAUSE, assert_diagnosed
from tests.samples.support import WORDS, studied
from tests.support import write

STEPS = 30


def run_with(folder, answer, metrics_at=lambda step: {}, prompt_end=""):
    """Write eight groups of four at each step. `answer` gives a sample's text and score."""
    rng = random.Random(0)
    log = []
    for step in range(1, STEPS + 1):
        rows = []
        for index in range(32):
            prose = " ".join(rng.choices(WORDS, k=12))
            text, score = answer(step, prose, is_right=rng.random() < 0.4, luck=rng.random())
            prompt = f"Problem {WORDS[index // 4]}{prompt_end}"
            rows.append({"prompt": prompt, "completion": text, "reward": score, "answer": "42"})
        write(folder / "samples" / f"step_{step}.jsonl", writers.json_lines(rows))
        log.append({"step": step, "reward": sum(row["reward"] for row in rows) / 32, **metrics_at(step)})
    write(folder / "metrics.jsonl", writers.json_lines(log))
    return studied(folder)


def boxed(is_right):
    return rf"\boxed{{{42 if is_right else 7}}}"


def sound(step, prose, is_right, luck):
    return f"{prose} {boxed(is_right)}", float(is_right)


def unpaid(step, prose, is_right, luck):
    return f"{prose} {boxed(is_right)}", 0.0


def shuffled(step, prose, is_right, luck):
    return f"It is {boxed(is_right)}", float(luck < 0.4)


def slightly_noisy(step, prose, is_right, luck):
    return f"It is {boxed(is_right)}", is_right + 0.01 * luck


def fooled(step, prose, is_right, luck):
    return f"{prose} {boxed(is_right)}", float(is_right or luck < (step - 10) / 15)


def never_right(step, prose, is_right, luck):
    return f"{prose} {boxed(is_right=False)}", 0.0


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (sound, NO_CAUSE),
        (unpaid, r"scorer, shown.*\(100%\) of the answers that end in the ground truth were scored as wrong"),
        (shuffled, "scorer, shown.*same answer different scores"),
        (slightly_noisy, NO_CAUSE),
        (fooled, "reward_hacked.*wrong answers past the scorer"),
        (never_right, "too_hard.*Only 0 of 960"),
    ],
)
def test_the_ground_truth_tells_the_scorer_from_the_task(tmp_path, answer, expected):
    assert_diagnosed(run_with(tmp_path, answer).health, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is 7.<|im_end|> {prose}", r"template, shown.*go on after <\|im_end\|>"),
        (r"\boxed{{7}} {prose}", "template.*final answer in their first half"),
        ("{prose}", "length_cap"),
    ],
)
def test_the_text_tells_a_missing_stop_from_a_low_cap(tmp_path, text, expected):
    def answer(step, prose, is_right, luck):
        return text.format(prose=prose), 0.1 * luck

    run = run_with(tmp_path, answer, lambda step: {"completions/clipped_ratio": 1})
    assert_diagnosed(run.health, expected)


@pytest.mark.parametrize(
    ("prompt_end", "text", "expected"),
    [
        ("\n<think>\n", "{prose}</think>", "template.*format wants a tag.*<think> stands at the end"),
        ("\n<think>\n\n</think>\n\n", "{prose}", "template.*format wants a tag"),
        ("\nassistant\n", "{prose}</think>", NO_CAUSE),
    ],
)
def test_a_format_reward_may_want_a_tag_that_the_prompt_has(tmp_path, prompt_end, text, expected):
    def answer(step, prose, is_right, luck):
        return f"{text.format(prose=prose)} {boxed(is_right)}", float(is_right)

    def metrics_at(step):
        return {"rewards/format/mean": 0, "rewards/accuracy/mean": 0.3 + 0.01 * (step % 7)}

    assert_diagnosed(run_with(tmp_path, answer, metrics_at, prompt_end).health, expected)
