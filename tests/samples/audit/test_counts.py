"""The counts that show what a reward pays for."""

import pytest

from grpotop.model.audit import Question, Tally
from grpotop.samples.audit.final_answer import ends_in_truth
from tests import writers
from tests.samples.support import studied
from tests.support import write


@pytest.mark.parametrize(
    ("completion", "truth", "expected"),
    [
        (r"So \boxed{1,200}.", "1200", True),
        (r"First \boxed{3}, but really \boxed{4}", "3", False),
        (r"<answer>\boxed{0.50}</answer>", "0.5", True),
        ("#### 18", "She sells nine eggs.\n#### 18", True),
        ("That makes 18 dollars.", "18", True),
        ("That makes 118", "18", False),
        ("That makes -18", "18", False),
        ("The capital is Paris.", "Paris", True),
        ("The capital is Lyon.", "Paris", None),
        (r"\boxed{\frac{1}{2}}", "1/2", None),
        ("We begin with 12", "12", None),
        ("I cannot say.", "18", None),
        ("pass", "assert solve(1) == 2\n" * 10, None),
    ],
)
def test_a_final_answer_is_judged_only_where_that_is_safe(completion, truth, expected):
    assert ends_in_truth(completion, truth, prompt="Ann has 12 eggs.") is expected


def test_each_question_counts_what_it_says(tmp_path):
    samples = [
        ("A", r"\boxed{1}", 1.0),
        ("A", r"\boxed{1}", 0.0),
        ("A", r"\boxed{2}", 1.0),
        ("B", r"\boxed{1}", 1.0),
        ("B", r"\boxed{3}", 0.0),
        ("B", r"\boxed{3}", 0.0),
        ("C", "No idea", 0.0),
    ]
    rows = [
        {"prompt": prompt, "completion": text, "reward": reward, "ground_truth": "1"}
        for prompt, text, reward in samples
    ]
    write(tmp_path / "step_1.jsonl", writers.json_lines(rows))
    audit = studied(tmp_path).samples.audit
    assert audit.tally(Question.ENDS_IN_TRUTH) == Tally(3, of=6)
    assert audit.tally(Question.RIGHT_UNPAID) == Tally(1, of=3)
    assert audit.tally(Question.WRONG_PAID) == Tally(1, of=3)
    assert audit.tally(Question.INVERTED) == Tally(1, of=2)
    assert audit.tally(Question.INCONSISTENT) == Tally(1, of=2)
    assert audit.tally(Question.INVERTED, first_step=2) == Tally()
