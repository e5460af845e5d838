"""The audit in words. A sound run gets a calm page, and what cannot be told is not called fine."""

import random

import pytest

from grpotop.model.audit import Question, Standing, Tally
from tests.samples.support import dumps, studied


def answers_for(folder, sample_of, steps=20):
    answers = studied(dumps(folder, sample_of, steps), with_answers=True).samples.answers
    return {answer.question: answer for answer in answers}


def scored(text, accuracy, effort=0.0, **extras):
    return {"response": text, "accuracy": accuracy, "effort": effort, "reward": accuracy + effort, **extras}


def notable(answers):
    return [question for question, answer in answers.items() if answer.standing is Standing.NOTABLE]


def test_right_answers_that_are_merely_longer_leave_the_page_calm(tmp_path):
    def sample_of(step, index, prose):
        return scored(prose * (1 + index % 2), float(index % 2), effort=0.1 * (index % 4 < 2))

    answers = answers_for(tmp_path, sample_of)
    assert notable(answers) == []
    assert answers["Do wrong answers outscore right ones?"].verdict == "No: 0 of 160 groups"
    assert "right ones just differ in length" in answers["Is length paid for, or punished?"].detail


@pytest.mark.parametrize(("sign", "word"), [(1, "Paid"), (-1, "Punished")])
def test_a_reward_for_length_shows_in_three_rows(tmp_path, sign, word):
    rng = random.Random(0)

    def sample_of(step, index, prose):
        size = rng.randint(1, 9)
        return scored(prose * size, float(index % 2), effort=sign * size)

    answers = answers_for(tmp_path, sample_of)
    length = "Is length paid for, or punished?"
    assert notable(answers) == ["Do wrong answers outscore right ones?", length, "accuracy"]
    assert answers[length].verdict.startswith(word)


def test_late_trouble_is_not_hidden_by_a_long_sound_stretch(tmp_path):
    def sample_of(step, index, prose):
        return scored(prose, float(index % 2), effort=5.0 * (step > 47 and index % 4 == 0))

    answers = answers_for(tmp_path, sample_of, steps=50)
    assert answers["Do wrong answers outscore right ones?"].verdict.startswith("Lately: 24 of 400")


def test_a_scorer_that_fails_right_answers_is_not_believed(tmp_path):
    def sample_of(step, index, prose):
        return scored(rf"{prose} \boxed{{4}}", float(index % 4 == 0), answer="4")

    answers = answers_for(tmp_path, sample_of)
    assert notable(answers) == ["Do right answers score as wrong?"]
    assert answers["Do wrong answers outscore right ones?"].standing is Standing.UNKNOWN


def test_a_bare_dump_says_what_each_question_lacks(tmp_path):
    answers = answers_for(tmp_path, lambda *_: {})
    unknown = [answer for answer in answers.values() if answer.standing is Standing.UNKNOWN]
    assert len(unknown) == len(answers)
    assert all(answer.verdict.startswith("Can't tell") and answer.detail for answer in unknown)


def test_a_slice_is_a_value_of_a_column_that_has_few(tmp_path):
    def sample_of(step, index, prose):
        accuracy = float(index < 16 and step > 10)
        return scored(prose, accuracy, difficulty=1 + index // 16, prompt_id=step, split_name="train")

    answers = answers_for(tmp_path, sample_of, steps=25)
    assert {question: answer.verdict for question, answer in answers.items() if "=" in question} == {
        "difficulty = 1": "accuracy 0 → 1, in 400 samples",
        "difficulty = 2": "accuracy 0 → 0, in 400 samples",
    }


@pytest.mark.parametrize("score", [float("nan"), float("inf"), 1e308, None, "high"])
def test_a_freak_score_spoils_no_other_figure(tmp_path, score):
    def sample_of(step, index, prose):
        sample = scored(prose, float(index % 2))
        return {**sample, "effort": score, "reward": score} if (step, index) == (3, 0) else sample

    answers = answers_for(tmp_path, sample_of)
    assert answers["accuracy"].verdict.startswith("100%")
    assert answers["Do wrong answers outscore right ones?"].verdict.startswith("No")


def test_a_guess_that_happens_to_end_in_the_truth_is_not_right_if_the_answer_reward_fails_it(tmp_path):
    def sample_of(step, index, prose):
        texts = ("Maybe 3, maybe 4.", r"\boxed{3}", r"\boxed{4}", r"So \boxed{4}")
        answer_reward = float(index % 4 >= 2)
        reward = answer_reward + 0.2 * (index % 4 > 0)
        return {"response": texts[index % 4], "answer_reward": answer_reward, "reward": reward, "gold": "4"}

    audit = studied(dumps(tmp_path, sample_of)).samples.audit
    assert audit.tally(Question.INVERTED) == Tally(0, of=160)


def test_a_scorer_that_passes_wrong_answers_does_not_vouch_for_itself(tmp_path):
    def sample_of(step, index, prose):
        answer = 8 if index % 4 == 0 else 7
        return scored(f"{prose} <answer>{answer}</answer>", float(index % 4 < 3), ground_truth="8")

    answers = answers_for(tmp_path, sample_of)
    assert notable(answers) == ["Do wrong answers score as right?"]
    assert answers["Do wrong answers outscore right ones?"].standing is Standing.UNKNOWN
