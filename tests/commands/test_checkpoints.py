import math
import re
import shutil

from grpotop.cli import main
from tests import writers
from tests.checkpoint_folders import marks, save
from tests.support import write


def test_the_best_that_is_whole_and_still_exists(sweep, tmp_path, capfd):
    run = shutil.copytree(sweep / "twelve-checkpoints", tmp_path / "run")
    for folder in run.glob("checkpoint-*"):
        write(folder / "model.safetensors", b"weights")
    assert (main(["checkpoints", str(run), "--best"]), *capfd.readouterr()) == (
        0,
        f"{run}/checkpoint-100\n",
        "",
    )
    shutil.rmtree(run / "checkpoint-100")
    write(run / "checkpoint-130/model.safetensors", b"")
    write(run / "checkpoint-140/trainer_state.json", b'{"log_history": [{"st')
    main(["checkpoints", str(run)])
    text = capfd.readouterr().out
    assert "checkpoint-60 is the best" in text
    assert "ties with step 80. Step 100 scored 1.125 in validation, but is not on disk" in text
    assert not re.search("checkpoint-1[034]0", text)


def test_the_last_sound_one_is_marked_and_advised(tmp_path, printed_json):
    rows = [
        {**row, "loss": math.nan, "reward": 9} if row["step"] > 45 else row for row in writers.grpo_rows(60)
    ]
    save(tmp_path, rows, (20, 40, 60))
    [run] = printed_json("checkpoints", tmp_path)["runs"]
    assert (marks(run), run["best_by"]) == ({20: [], 40: ["best", "last_sound"], 60: []}, "reward")
    assert "Resume from checkpoint-40" in printed_json("check", tmp_path)["runs"][0]["findings"][0]["advice"]


def test_best_never_guesses_among_runs_or_from_nothing(sweep, tmp_path, capfd):
    write(tmp_path / "metrics.jsonl", writers.json_lines(writers.grpo_rows(5)))
    for path, cause in ((sweep / "grid", "takes one run"), (tmp_path, "No checkpoint")):
        code, (out, err) = main(["checkpoints", str(path), "--best"]), capfd.readouterr()
        assert (code, out, cause in err) == (2, "", True)
