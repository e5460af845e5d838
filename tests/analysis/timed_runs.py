"""Writes the log of a run whose phases are timed."""

from tests import writers
from tests.support import write


def verl_log(folder, validation_seconds, *, is_inside):
    def row(step):
        timers = {"gen": 60, "generate_sequences": 55, "old_log_prob": 10, "update_actor": 25, "step": 100}
        if step == 30:
            timers.update(testing=validation_seconds, step=100 + validation_seconds * is_inside)
        return {
            "step": step,
            "data": {"critic/score/mean": 0.5, **{f"timing_s/{k}": v for k, v in timers.items()}},
        }

    return write(folder / "exp.jsonl", writers.json_lines(map(row, range(1, 31))))
