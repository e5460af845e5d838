"""Reading a job's output around one line, and searching it."""

import os

import pytest

from grpotop import files
from grpotop.follow import console_pager
from grpotop.follow.console_pager import ConsolePager
from grpotop.model.snapshot import ConsoleRequest
from tests.jobs.test_endings import training
from tests.support import append, write


def page_of(path, *words, **options):
    return ConsolePager().answer_now(ConsoleRequest(path, *words, **options))


def numbered_lines(count):
    return b"".join(b"line %04d\n" % number for number in range(count))


def test_bars_collapse_and_metrics_can_be_hidden(tmp_path):
    path = write(tmp_path / "log", b"starting\n" + training() + b"\ndone\n")
    assert [row.text[:5] for row in page_of(path).rows] == ["start", *["{'los"] * 6, "  6%|", "done"]
    assert [row.text[:5] for row in page_of(path, hides_metrics=True).rows] == ["start", "  6%|", "done"]


def test_a_huge_log_costs_only_the_lines_shown(tmp_path, monkeypatch):
    path, sizes, pread = tmp_path / "log", [], os.pread
    with path.open("wb") as file:
        file.seek(5 << 30)
        file.write(b"\n" + b"line\n" * 30_000 + b"last\n")
    monkeypatch.setattr(files.os, "pread", lambda *words: sizes.append(len(data := pread(*words))) or data)
    assert (page_of(path).rows[-1].text, sum(sizes) < 1 << 20) == ("last", True)


def test_a_search_cannot_find_a_masked_key(tmp_path):
    path = write(tmp_path / "log", b"first\napi_key=swordfish99\n")
    assert [page_of(path, 0, direction=1, query=query).offset for query in ("API_key", "swordfish")] == [
        6,
        None,
    ]


@pytest.mark.parametrize(
    ("line", "first", "last", "has_start", "has_end"),
    [(0, 0, 249, True, False), (500, 250, 749, False, False), (900, 650, 999, False, True)],
)
def test_a_page_has_rows_each_way_and_knows_the_ends(
    tmp_path, monkeypatch, line, first, last, has_start, has_end
):
    monkeypatch.setattr(console_pager, "_PAGE_BLOCK_BYTES", 97)
    page = page_of(write(tmp_path / "log", numbered_lines(1000)), 10 * line)
    assert [row.text for row in page.rows] == [f"line {number:04}" for number in range(first, last + 1)]
    assert (page.offset, page.has_start, page.has_end) == (10 * line, has_start, has_end)


@pytest.mark.parametrize(("direction", "found_line"), [(1, 770), (-1, 77)])
def test_a_search_crosses_blocks_and_skips_the_line_that_it_starts_on(
    tmp_path, monkeypatch, direction, found_line
):
    monkeypatch.setattr(console_pager, "_SEARCH_BLOCK_BYTES", 97)
    data = numbered_lines(1000)
    for number in (77, 400, 770):
        data = data.replace(b"line %04d" % number, b"a Needle!")
    page = page_of(write(tmp_path / "log", data), 4000, direction=direction, query="needle")
    assert page.offset == 10 * found_line


def test_a_page_is_replaced_only_when_its_file_changes(tmp_path):
    path = write(tmp_path / "log", b"first\n")
    pager = ConsolePager()
    page = pager.answer_now(ConsoleRequest(path))
    assert pager.answer_now(ConsoleRequest(path)) is page
    append(path, b"second\n")
    assert pager.answer_now(ConsoleRequest(path)).rows[-1].text == "second"
    path.unlink()
    assert pager.answer_now(ConsoleRequest(path)).trouble == "no such file or directory"
