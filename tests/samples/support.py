"""Ways to write dumps, and to read what grpotop makes of them."""

import random
from contextlib import closing

from grpotop.config import Config
from grpotop.follow.on_demand import RunRequest
from grpotop.model.sample import SampleRequest, StudyRequest
from grpotop.monitor import Monitor
from grpotop.samples.page_loader import PageLoader
from tests import writers
from tests.support import write

WORDS = [f"{start}{end}" for start in ("ba", "de", "ki", "lo", "mu", "ra") for end in "dlmnprst"]


def page_of(run, step=None, source=None):
    [page] = (source or PageLoader()).answer_now(RunRequest(run.key, SampleRequest((step,)), run, ()))
    return page


def studied(path, **request):
    with closing(Monitor([str(path)], Config(), live=False)) as monitor:
        [run] = monitor.load_samples([monitor.load().runs[0].key], StudyRequest(**request)).runs
        return run


def dumps(folder, sample_of, steps=20):
    """Eight prompts a step, with four answers each. `sample_of` may change a sample of plain prose."""
    rng = random.Random(0)
    for step in range(1, steps + 1):
        rows = []
        for index in range(32):
            prose = " ".join(rng.choices(WORDS, k=20))
            row = {"prompt": f"Problem {index // 4}", "response": prose, "reward": rng.random()}
            rows.append({**row, **sample_of(step, index, prose)})
        write(folder / f"step_{step}.jsonl", writers.json_lines(rows))
    return folder


def kinds(run):
    return {finding.kind for finding in run.health.findings}
