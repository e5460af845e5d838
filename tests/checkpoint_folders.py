"""Ways to save checkpoints on disk, and to read what `grpotop checkpoints --json` says of them."""

from tests import writers
from tests.support import write


def marks(run):
    return {one["step"]: one["marks"] for one in run["checkpoints"]}


def save(folder, rows, steps):
    for step in steps:
        write(folder / f"checkpoint-{step}/trainer_state.json", writers.trainer_state(rows[:step]))


def save_whole(folder, rows, step, *, age_seconds=0, weights=("model.safetensors",)):
    history = [row for row in rows if row["step"] <= step]
    checkpoint = folder / f"checkpoint-{step}"
    write(checkpoint / "trainer_state.json", writers.trainer_state(history), age_seconds=age_seconds)
    for name in ("optimizer.pt", "training_args.bin", *weights):
        write(checkpoint / name, b"data", age_seconds=age_seconds)
