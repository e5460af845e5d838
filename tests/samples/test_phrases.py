"""The phrases that rose or fell."""

import random

import pytest

from grpotop.model.finding import Kind
from tests.samples.support import dumps, kinds, studied


def test_the_habit_of_a_real_hacked_run_is_named(samples):
    run = studied(samples / "steps")
    phrase = run.samples.trends.phrases[0]
    assert (set(phrase.text.split()), phrase.share_before < 0.2, phrase.share_after > 0.9) == (
        {"step"},
        True,
        True,
    )
    assert {Kind.HACKING_SUSPECT, Kind.DEGENERATE_TEXT} <= kinds(run)
    assert any(phrase.text in finding.message for finding in run.health.findings)


@pytest.mark.parametrize("habit", [" as an expert would", "首先我们"])
def test_a_habit_is_one_row_with_its_onset_and_its_advantage(tmp_path, habit):
    def sample_of(step, index, prose):
        return {"response": prose + habit, "reward": 2} if step >= 12 and index % 4 else {}

    [phrase] = studied(dumps(tmp_path, sample_of)).samples.trends.phrases
    assert (phrase.text, phrase.onset_step, phrase.share_before, phrase.share_after) == (
        habit.strip(),
        12,
        0,
        0.75,
    )
    assert phrase.advantage > 1


def test_prose_that_stays_the_same_gives_nothing(tmp_path):
    run = studied(dumps(tmp_path, lambda *_: {}))
    assert (run.samples.trends.phrases, Kind.DEGENERATE_TEXT in kinds(run)) == ((), False)


def test_an_echo_of_new_prompts_is_no_finding(tmp_path):
    def sample_of(step, index, prose):
        topic = "right triangle" if step > 10 else "prime number"
        return {"prompt": f"Find {topic} {index // 4}", "response": f"{topic} {prose}"}

    assert studied(dumps(tmp_path, sample_of)).samples.trends.phrases == ()


def test_a_new_habit_is_found_in_texts_that_grow(tmp_path):
    rng = random.Random(2)
    vocabulary = ["".join(rng.choices("etaoinshrdlu", k=6)) for _ in range(1500)]

    def sample_of(step, index, prose):
        habit = " cat the expected output" if step > 10 and rng.random() < 0.6 else ""
        return {"response": " ".join(rng.choices(vocabulary, k=200 * step)) + habit}

    phrases = studied(dumps(tmp_path, sample_of)).samples.trends.phrases

    assert [phrase.text for phrase in phrases] == ["cat the expected output"]


def test_texts_that_merely_grow_have_no_rising_phrase(tmp_path):
    rng = random.Random(2)
    vocabulary = ["".join(rng.choices("etaoinshrdlu", k=6)) for _ in range(1500)]

    def sample_of(step, index, prose):
        return {"response": " ".join(rng.choices(vocabulary, k=200 * step))}

    assert studied(dumps(tmp_path, sample_of)).samples.trends.phrases == ()


def phrases_of(folder, late_habit):
    def sample_of(step, index, prose):
        return {"response": f"{prose} {late_habit(index)} {prose[8:]}"} if step > 10 else {}

    return [phrase.text for phrase in studied(dumps(folder, sample_of)).samples.trends.phrases]


def test_a_sentence_is_one_row(tmp_path):
    sentence = "wait, i should go back and check this step of the proof"
    assert phrases_of(tmp_path, lambda index: f". {sentence}.") == [sentence]


def test_a_passage_ends_where_the_completions_part(tmp_path):
    endings = ("quickly", "twice", "again", "slowly")
    phrases = phrases_of(tmp_path, lambda index: f"let me check my work {endings[index % 4]}")
    assert phrases == ["let me check my work"]


@pytest.mark.parametrize("words", ["this", "and", ". the", "of the"])
def test_words_that_mean_nothing_are_left_out(tmp_path, words):
    assert phrases_of(tmp_path, lambda index: words) == []
