"""A page of samples that is too large to be read whole."""

from grpotop.samples import page_loader
from tests import writers
from tests.samples.support import page_of, studied
from tests.support import write


def run_with_one_step(folder, answer_count):
    rows = [
        {"prompt": f"Problem {index % 8}", "response": "word " * 2000, "reward": index % 3}
        for index in range(answer_count)
    ]
    write(folder / "step_1.jsonl", writers.json_lines(rows))
    return studied(folder)


def test_advantages_are_not_computed_from_a_part_of_each_group(tmp_path, monkeypatch):
    monkeypatch.setattr(page_loader, "_MOST_BYTES_SHOWN", 1)
    page = page_of(run_with_one_step(tmp_path, answer_count=600))
    assert 0 < len(page.samples) < 600
    assert "only its start is shown" in page.caveat
    assert all(sample.advantage is None for sample in page.samples)


def test_a_step_that_passes_the_limit_in_its_last_batch_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(page_loader, "_MOST_BYTES_SHOWN", 1)
    page = page_of(run_with_one_step(tmp_path, answer_count=2))
    assert (len(page.samples), page.caveat, page.computed_advantages) == (2, "", True)
