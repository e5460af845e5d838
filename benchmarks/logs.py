"""The logs that the benchmarks read. Each is generated once, and kept in the work folder."""

import shutil
from itertools import islice

from tests import writers

WANDB_FILE = "wandb/offline-run-20260101_000000-abc123/run-abc123.wandb"
FILES = {
    "trainer state": "checkpoint-1/trainer_state.json",
    "JSON Lines": "metrics.jsonl",
    "TensorBoard": "events.out.tfevents.1",
    ".wandb": WANDB_FILE,
}
SPIKE = 987.0


def rows(last, first=1, metrics=30):
    """A one-step spike is planted in the gradient norm, two thirds of the way through."""
    for row in writers.grpo_rows(last, first, seed=first, extra=metrics - 12):
        yield {**row, "grad_norm": SPIKE} if first == 1 and row["step"] == 2 * last // 3 else row


def append(path, kind, new_rows):
    with path.open("ab") as file:
        if kind == ".wandb":
            file.write(writers.wandb(new_rows, file.tell()))
        elif kind == "TensorBoard":
            file.write(writers.tensorboard(new_rows, header=not file.tell()))
        else:
            file.write(writers.json_lines(new_rows))


class Logs:
    def __init__(self, folder):
        self.folder = folder

    def run(self, kind, steps, metrics=30, *, finished=True):
        def write(folder):
            path = folder / FILES[kind]
            path.parent.mkdir(parents=True, exist_ok=True)
            if kind == "trainer state":
                path.write_bytes(writers.trainer_state(rows(steps, metrics=metrics), max_steps=2 * steps))
                return
            remaining = rows(steps, metrics=metrics)
            while block := list(islice(remaining, 2000)):
                append(path, kind, block)
            if finished and kind == ".wandb":
                with path.open("ab") as file:
                    file.write(writers.wandb_blocks([writers.field(18, b"")], file.tell()))

        return self._cached(f"{kind.strip('.').replace(' ', '-')}-{steps}x{metrics}-{finished}", write)

    def scratch_copy(self, folder):
        copy = self.folder / "scratch"
        shutil.rmtree(copy, ignore_errors=True)
        return shutil.copytree(folder, copy)

    def tree(self, runs):
        def write(folder):
            for index in range(runs):
                checkpoint = folder / f"run-{index}" / "checkpoint-763"
                checkpoint.mkdir(parents=True)
                state = writers.trainer_state(writers.grpo_rows(763, seed=index, extra=18))
                (checkpoint / "trainer_state.json").write_bytes(state)

        return self._cached(f"tree-{runs}", write)

    def home(self, files):
        """One run among many source files."""

        def write(folder):
            shutil.copytree(self.run("trainer state", 763), folder / "project" / "outputs")
            for index in range(files // 50):
                package = folder / f"code-{index % 20}" / f"package-{index}"
                package.mkdir(parents=True)
                for number in range(50):
                    (package / f"file-{number}.{('py', 'json', 'txt', 'png')[number % 4]}").write_text("{}\n")

        return self._cached(f"home-{files}", write)

    def noisy_console(self, megabytes):
        """2,000 steps, among engine messages, other bars, printed dicts and model output."""
        chatter = (
            "INFO 01-01 00:00:00 [metrics.py:417] Avg prompt throughput: 812.3 tokens/s, Running: 64 reqs\n"
            "\rProcessed prompts:  50%|#####     | 32/64 [00:05<00:05,  6.10it/s, est. "
            "speed input: 9 toks/s]\n"
            "{'role': 'assistant', 'content': 'Let me think about this step by step.'}\n"
            + "First we factor the polynomial, and then we check each root against the constraint.\n"
            * 7
        )

        def write(folder):
            noise = chatter * (megabytes * 10**6 // 2000 // len(chatter))
            (folder / "train.log").write_bytes(writers.trl_console(rows(2000), 2000, noise=noise))

        return self._cached(f"console-{megabytes}", write)

    def _cached(self, name, write):
        folder, draft = self.folder / name, self.folder / f"{name}.draft"
        if not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            write(draft)
            draft.rename(folder)
        return folder
