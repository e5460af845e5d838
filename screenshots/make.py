"""Takes every picture in this folder from real runs, in real tmux: the demo's, and the tests' sweep.

    python screenshots/make.py

It needs tmux, the DejaVu fonts, and grpotop's `dev` extra.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

FOLDER = Path(__file__).parent
WIDE = (160, 45)
# The demo lists icrm, negotiation, the replay, rollout-env, steps, supergames, triton-kernels and
# unsynced-sampler.
OF_THE_DEMO = {
    "overview": (WIDE, ""),
    "rewards": (WIDE, "[ [ [ [ 2"),
    "samples": ((160, 30), "] ] 6 g 5 Enter Down"),
    "trends": ((160, 34), "] ] 6 6 -"),
    "audit": ((160, 36), "] ] 6 6 6 6 -"),
    "health": ((160, 40), "[ [ [ 7 - - - -"),
    "narrow": ((80, 24), "[ ["),
    "light": (WIDE, "] 4 t"),
}
OF_THE_TESTS_DATA = {
    "runs": ("grid", (160, 34), "8 s Home"),
    "groups": ("grid", (160, 30), "8 8 Down Down Down Down"),
    "comparison": ("grid", WIDE, "8 8 Space Down Space End Space 1"),
    "validation": ("twelve-checkpoints", (138, 38), "2 2 -"),
}
TOUR = (
    "- - - - 3 - 4 - 1 S-Left S-Left S-Left + + - 0 [ [ [ 7 - - - [ 2 - - [ [ 1 - - 7 - - 6 6 - - Enter - "
    "- 0 8 s - -"
)
PAUSE = "-"
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


@contextmanager
def app(path, size):
    with tempfile.TemporaryDirectory() as home:
        environment = {
            **os.environ,
            "COLORTERM": "truecolor",
            "XDG_STATE_HOME": home,
            "XDG_CONFIG_HOME": home,
        }

        def tmux(*words):
            command = ["tmux", "-u", "-f", os.devnull, "-S", f"{home}/socket", *map(str, words)]
            return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8").stdout

        tmux("new-session", "-d", "-x", size[0], "-y", size[1], sys.executable, "-m", "grpotop", path)
        time.sleep(3)
        try:
            yield tmux
        finally:
            tmux("kill-server")


@cache
def font(size, bold):
    return ImageFont.truetype("DejaVuSansMono-Bold.ttf" if bold else "DejaVuSansMono.ttf", size)


def draw_character(draw, character, x, y, cell, ink, bold):
    """Terminals draw braille and blocks to fill the cell, where a font leaves gaps."""
    width, height = cell
    if "\u2800" <= character <= "\u28ff":
        for bit, (column, row) in enumerate(BRAILLE_DOTS):
            if ord(character) >> bit & 1:
                draw.circle((x + (column + 0.5) * width / 2, y + (row + 0.5) * height / 4), width / 6, ink)
    elif "▀" <= character <= "█":
        top, bottom = (0, 4) if character == "▀" else (ord("█") - ord(character), 8)
        draw.rectangle((x, y + top * height // 8, x + width - 1, y + bottom * height // 8 - 1), ink)
    else:
        draw.text((x, y), character, ink, font(round(width / 0.6), bold))


def picture(tmux, size, cell):
    image = Image.new("RGB", (size[0] * cell[0], size[1] * cell[1]))
    draw, console = ImageDraw.Draw(image), Console()
    for row, line in enumerate(Text.from_ansi(tmux("capture-pane", "-p", "-e", "-N")).split()):
        x, y = 0, row * cell[1]
        for text, style, _ in line.render(console):
            if not (style and style.color and style.bgcolor):
                continue
            ink, paper = tuple(style.color.get_truecolor()), tuple(style.bgcolor.get_truecolor())
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            draw.rectangle((x, y, x + cell_len(text) * cell[0], y + cell[1] - 1), paper)
            for character in text:
                draw_character(draw, character, x, y, cell, ink, bool(style.bold))
                x += cell_len(character) * cell[0]
    return image


def press(tmux, key):
    if key != PAUSE:
        tmux("send-keys", key)
    time.sleep(0.5)


def take(name, path, size, keys):
    with app(path, size) as tmux:
        for key in keys.split():
            press(tmux, key)
        image = picture(tmux, size, (12, 24)).quantize(dither=Image.Dither.NONE)
        image.save(FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    for name, (size, keys) in OF_THE_DEMO.items():
        take(name, "demo", size, keys)
    with tempfile.TemporaryDirectory(prefix="sweep-") as folder:
        shutil.unpack_archive(FOLDER.parent / "tests/data/sweep.tar.xz", folder)
        subprocess.run(["find", folder, "-exec", "touch", "{}", "+"], check=True)  # The archive has no times.
        for name, (path, size, keys) in OF_THE_TESTS_DATA.items():
            take(name, f"{folder}/{path}", size, keys)
    frames = []
    with app("demo", (140, 38)) as tmux:
        for key in TOUR.split():
            press(tmux, key)
            frames.append(picture(tmux, (140, 38), (9, 18)).quantize(128, dither=Image.Dither.NONE))
    frames[0].save(
        FOLDER / "demo.gif", save_all=True, append_images=frames[1:], duration=800, loop=0, optimize=True
    )
