"""W&B's export of a chart."""

from tests.support import load, points, write


def test_each_run_in_the_headings_is_a_run(tmp_path):
    columns = [f'"{run} - train/reward{end}"' for run in ("a - 1", "b") for end in ("", "__MIN", "__MAX")]
    rows = [f'"train/global_step",{",".join(columns)}', "1,.1,.1,.1,.5,.5,.5", '2,.2,.2,.2,"","",""']
    runs = load(write(tmp_path / "wandb_export.csv", "\n".join(rows).encode()))
    assert {run.name: {name: points(series) for name, series in run.metrics.items()} for run in runs} == {
        "a - 1": {"reward": [(1, 0.1), (2, 0.2)]},
        "b": {"reward": [(1, 0.5)]},
    }
