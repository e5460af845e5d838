"""What a run's samples show across its steps."""

import pytest

from grpotop.cli import main
from grpotop.model.terms import Role
from tests.samples.support import dumps, studied
from tests.support import load_one


def test_a_range_compares_its_own_ends(tmp_path):
    folder = dumps(tmp_path, lambda step, _, prose: {"response": f"{prose} hmm"} if 8 <= step <= 14 else {})
    summary = studied(folder, steps=(1, 12)).samples
    assert (summary.trends.phrases, [one.text for one in summary.trends_in_range.phrases]) == ((), ["hmm"])


def test_repeated_batches_and_evaluations_are_left_out(samples):
    run = studied(samples / "tiny-grpo")
    logged, derived = run.series(Role.REWARD), run.metrics["samples/reward"]
    assert derived.steps.tolist() == logged.steps.tolist()
    assert derived.values == pytest.approx(logged.values, abs=1e-5)


@pytest.mark.parametrize("command", ["ls", "status"])
def test_the_quick_commands_open_no_dump_unless_they_would_name_a_cause(samples, monkeypatch, command):
    monkeypatch.setattr("grpotop.samples.reading.parquet._batches", pytest.fail)
    assert main([command, str(samples / "tiny-grpo")]) == 0
    assert load_one(samples / "tiny-grpo").samples is None
