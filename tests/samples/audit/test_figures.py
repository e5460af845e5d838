"""The figures of `samples --audit` equal those of a plain computation with pandas, for each kind of dump."""

import random

import pandas as pd
import pytest
from arro3.io import read_parquet

from tests import writers
from tests.support import write

WEIGHTS = {"accuracy": 1, "effort": 0.5, "constant": 3}


def made_up_samples():
    """Make 12 steps of five groups. Long answers earn more, some answers repeat, and one score is noisy."""
    rng = random.Random(0)
    rows = []
    for step in range(1, 13):
        for index in range(30):
            words = rng.randint(1, 6)
            is_right = rng.random() < 0.4
            row = {
                "step": step,
                "prompt": f"Problem {index // 6}",
                "completion": "think " * words + ("yes" if is_right else "no"),
                "accuracy": float(is_right),
                "effort": words + (rng.random() < 0.1),
                "constant": 1.0,
                "source": "hard" if index < 12 else "easy",
            }
            rows.append({**row, "reward": sum(weight * row[name] for name, weight in WEIGHTS.items())})
    table = pd.DataFrame(rows)
    rewards = table.groupby(["step", "prompt"])["reward"]
    return table.assign(advantage=(table.reward - rewards.transform("mean")) / rewards.transform("std"))


def expected_figures(table, weights):
    groups = table.groupby(["step", "prompt"])
    inverted = [
        group.reward[group.accuracy == 0].max() > group.reward[group.accuracy == 1].min()
        for _, group in groups
        if group.accuracy.nunique() == 2
    ]
    copies = table.groupby(["step", "prompt", "completion"])["reward"]
    inconsistent = [rewards.nunique() > 1 for _, rewards in copies if len(rewards) > 1]
    length = table.completion.str.len()
    length_in_group = length - length.groupby([table.step, table.prompt]).transform("mean")
    spread = groups["reward"].transform("std")
    shares = {}
    for name, weight in weights.items():
        part = (weight * (table[name] - groups[name].transform("mean")) / spread).fillna(0)
        shares[name] = (part * table.advantage).sum() / (table.advantage**2).sum()
    return {
        "inverted": {"count": sum(inverted), "of": len(inverted)},
        "inconsistent": {"count": sum(inconsistent), "of": len(inconsistent)},
        "length_correlation": pytest.approx(table.advantage.corr(length_in_group), abs=1e-3),
        "components": {
            name: {"advantage_share": pytest.approx(share, abs=1e-3)} for name, share in shares.items()
        },
    }


def as_verl(folder, table):
    table = table.drop(columns="advantage")
    table = table.rename(columns={"prompt": "input", "completion": "output", "reward": "score"})
    for step, rows in table.groupby("step"):
        write(folder / f"rollouts/{step}.jsonl", writers.json_lines(rows.to_dict("records")))


def as_ms_swift(folder, table):
    """It writes a line of columns for each step."""
    table = table.rename(columns={"advantage": "advantages"})
    batches = [rows.astype({"step": str}).to_dict("list") for _, rows in table.groupby("step")]
    write(folder / "completions.jsonl", writers.json_lines(batches))


def as_home_made(folder, table):
    rows = [
        {
            "update": row["step"],
            "question": row["prompt"],
            "response": row["completion"],
            "reward": row["reward"],
            "reward_components": {name: row[name] for name in WEIGHTS},
            "source": row["source"],
        }
        for row in table.to_dict("records")
    ]
    write(folder / "samples.jsonl", writers.json_lines(rows))


@pytest.mark.parametrize("write_dumps", [as_verl, as_ms_swift, as_home_made])
def test_json_lines(tmp_path, printed_json, write_dumps):
    table = made_up_samples()
    write_dumps(tmp_path, table)
    [run] = printed_json("samples", tmp_path, "--audit")["runs"]
    expected = expected_figures(table, WEIGHTS)
    assert expected["inverted"]["count"] and expected["inconsistent"]["count"]
    assert {name: run["audit"][name] for name in expected} == expected
    assert run["audit"]["slices"] == {
        "source": {
            source: {"count": len(rows), "scores": pytest.approx(rows[["reward", *WEIGHTS]].mean().to_dict())}
            for source, rows in table.groupby("source")
        }
    }


def test_the_parquet_of_a_real_trl_run(samples, printed_json):
    rows = []
    for path in sorted((samples / "steps/completions").iterdir()):
        columns = read_parquet(path).read_all()
        rows.append(pd.DataFrame({name: columns[name].to_pylist() for name in columns.column_names}))
    table = pd.concat(rows, ignore_index=True)
    table["prompt"] = table.prompt.map(str)
    table["completion"] = table.completion.map(lambda messages: messages[0]["content"])
    table["reward"] = table.accuracy + table.reasoning

    [run] = printed_json("samples", samples / "steps", "--audit")["runs"]
    expected = expected_figures(table, {"accuracy": 1, "reasoning": 1})
    assert {name: run["audit"][name] for name in expected} == expected


def test_a_range_of_steps_is_audited_alone(tmp_path, printed_json):
    table = made_up_samples()
    as_verl(tmp_path, table)
    [run] = printed_json("samples", tmp_path, "--audit", "--step", "3:5")["runs"]
    assert run["audit"]["inverted"] == expected_figures(table[table.step.between(3, 5)], WEIGHTS)["inverted"]
