import re

import pytest

from tests import writers
from tests.support import contents, points, read


def test_verl():
    prefix = "\x1b[2m\x1b[36m(TaskRunner pid=12)\x1b[0m "
    text = (
        f"{prefix}step:0 - val-core/a/b/reward/mean@1:0.25\n"
        f"{prefix}step:1 - actor/lr(1e-4):np.float64(0.01) - a/ok:True - training/global_step:1"
        "\x1b[32m [repeated 7x across cluster]\x1b[0m\n"
        f"{prefix}Training Progress:   1%|          | 1/100 [00:30<49:30, 30.00s/it]\n"
    )
    log = read(text.encode())
    found = {name: points(series) for name, series in log.metrics.items()}
    assert found == {
        "val-core/a/b/reward/mean@1": [(0, 0.25)],
        "actor/lr(1e-4)": [(1, 0.01)],
        "a/ok": [(1, 1)],
    }
    assert (log.bar.total, log.bar.seconds_per_step) == (100, 30)


def test_openrlhf_and_swift():
    text = "INFO 08-13 10:00:00 ppo_trainer.py:547] ✨ Global step 7: {'reward': 0.5, 'policy_loss': 0.01}\n"
    text += (
        "INFO 08-13 10:00:01 ppo_trainer.py:600] ✨ Evaluation completed, global_step 7, "
        "eval_metrics: {'eval_x_pass1': 0.2}\n"
    )
    log = read(text.encode())
    assert (points(log.metrics["reward"]), points(log.metrics["eval_x_pass1"])) == ([(7, 0.5)], [(7, 0.2)])
    swift = read(b"{'loss': 0.5, 'reward': 1.0, 'epoch': 0.1, 'global_step/max_steps': '15/200'}\n")
    assert (swift.last_step, swift.settings, swift.steps_inferred) == (15, {"max_steps": 200}, False)


@pytest.mark.parametrize(
    "glued",
    ["(Worker pid=3) done", "WARNING 03-02 10:41:10 a.py:1] b - c", " 50%|## | 1/2 [00:01<00:01, 1.0it/s]"],
)
def test_other_output_on_the_end_of_a_line_costs_nothing(glued):
    for data in (writers.verl_console(writers.grpo_rows(5)), writers.trl_console(writers.grpo_rows(5), 5)):
        ends = rb"(?<=[\d}])\n"
        assert contents(read(re.sub(ends, glued.encode() + b"\n", data))) == contents(read(data))


@pytest.mark.parametrize("escape", [b"", b"^[", b"#033"])
def test_colours_that_lost_their_escape(escape):
    data = writers.verl_console(writers.grpo_rows(3))
    assert contents(read(data.replace(b"\x1b", escape))) == contents(read(data))
