import math
from xml.etree import ElementTree

from grpotop.cli import main
from tests import writers
from tests.driver import driving
from tests.support import write


async def test_the_picture_key_overwrites_nothing(sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    taken = write(tmp_path / "grpotop-twelve-checkpoints-overview.svg", b"mine")
    async with driving(sweep / "twelve-checkpoints") as app:
        await app.press("p")
        await app.until("Saved")
    assert taken.read_bytes() == b"mine"
    assert "Reward" in "".join(ElementTree.parse(taken.with_stem(f"{taken.stem}-2")).getroot().itertext())


def test_svg_needs_no_terminal_and_keeps_text_as_text(tmp_path, capfd):
    log = write(tmp_path / "<script>&/metrics.jsonl", writers.json_lines([{"step": 1, "reward": math.pi}]))
    assert main([str(log), "--svg", str(tmp_path / "frame.svg"), "--view", "groups"]) == 0
    assert "<script>&" in "".join(ElementTree.parse(tmp_path / "frame.svg").getroot().itertext())
    assert (main(["--svg", str(log)]), log.read_bytes()[:1]) == (2, b"{")
