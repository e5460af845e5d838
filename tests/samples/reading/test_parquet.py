"""Files of parquet that are still being written."""

import shutil

from grpotop.samples.page_loader import PageLoader
from tests.samples.support import page_of
from tests.support import load_one


def test_a_half_written_file_is_tried_again(samples, tmp_path):
    shutil.copytree(samples / "tiny-grpo", tmp_path / "run")
    run, source = load_one(tmp_path), PageLoader()
    path = tmp_path / "run/completions/completions_00040.parquet"
    whole = path.read_bytes()
    for damaged in (whole[:500], whole[:500] + whole[-8:]):
        path.write_bytes(damaged)
        page = page_of(run, None, source)
        assert (page.step, "step 40: the file is half written" in page.trouble) == (39, True)
    path.write_bytes(whole)
    assert page_of(run, None, source).step == 40


def test_a_half_written_file_prints_nothing_over_the_screen(samples, tmp_path, capfd):
    shutil.copytree(samples / "tiny-grpo", tmp_path / "run")
    path = tmp_path / "run/completions/completions_00040.parquet"
    path.write_bytes(path.read_bytes()[:500])
    assert (page_of(load_one(tmp_path), None, PageLoader()).step, capfd.readouterr().err) == (39, "")
