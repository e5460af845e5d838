"""Figures, from `export --figure`."""

import sys

import pytest

from grpotop.cli import main
from tests import writers
from tests.support import write


def export(*arguments):
    return main(["export", *map(str, arguments)])


def test_a_sweep_has_a_line_for_each_configuration_and_labelled_axes(sweep, tmp_path):
    assert export(sweep / "grid", "--metric", "reward", "--figure", tmp_path / "a.svg") == 0
    drawing = (tmp_path / "a.svg").read_text()
    assert drawing.count("(3 seeds)") == 6
    assert "Training step" in drawing and "lowest seed" in drawing


@pytest.mark.parametrize(("suffix", "opening"), [(".png", b"\x89PNG"), (".pdf", b"%PDF")])
def test_odd_names_and_values_are_drawn_as_they_are(tmp_path, suffix, opening):
    rows = [{"step": step, "$\\bad{$ 蓝": value} for step, value in enumerate([1, float("nan"), 1e308, 2])]
    log = write(tmp_path / "_$x^$.jsonl", writers.json_lines(rows))
    assert export(log, "--metric", "*", "--figure", tmp_path / f"a{suffix}") == 0
    assert (tmp_path / f"a{suffix}").read_bytes().startswith(opening)


def test_a_log_is_never_taken_for_the_figures_file(tmp_path):
    log = write(tmp_path / "train.log", b"precious")
    assert (export("--figure", log), log.read_bytes()) == (2, b"precious")


def test_without_matplotlib_the_message_says_how_to_get_it(sweep, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert export(sweep, "--figure", tmp_path / "a.png") == 2
    assert "grpotop[figures]" in capsys.readouterr().err
