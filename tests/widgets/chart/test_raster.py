import subprocess
import sys

import numpy as np

from grpotop.widgets.chart.raster import BLANK_BRAILLE, braille
from tests.support import write

DRAW_A_DOT = """
import numpy as np
from grpotop.widgets.chart.raster import braille
braille(np.array([0]), np.array([0]), np.array([False]), 1, 1)
"""


def drawn(xs, ys, joined):
    [row] = braille(np.array(xs), np.array(ys), np.array(joined), width=3, height=1)
    return "".join(chr(BLANK_BRAILLE + bits) for bits in row)


def printed_beside_a_pillow(folder, code):
    """Run code in a fresh process, in which `PIL` is a stand-in that says when it is loaded."""
    write(folder / "PIL/__init__.py", b"print('PIL loads')\nImage = ImageOps = ImageSequence = None\n")
    program = f"import sys; sys.path.insert(0, {str(folder)!r})\n{code}"
    return subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()


def test_only_joined_points_are_linked():
    assert drawn([0, 5], [0, 0], [False, True]) == "⣀⣀⣀"
    assert drawn([0, 5], [0, 0], [False, False]) == "⡀⠀⢀"


def test_drawing_does_not_load_pillow_and_leaves_it_importable(tmp_path):
    code = f"{DRAW_A_DOT}\nprint('drawn')\nimport PIL"
    assert printed_beside_a_pillow(tmp_path, code) == ["drawn", "PIL loads"]


def test_a_pillow_that_was_loaded_stays_loaded(tmp_path):
    code = f"import PIL\n{DRAW_A_DOT}\nprint(sys.modules['PIL'] is PIL)"
    assert printed_beside_a_pillow(tmp_path, code) == ["PIL loads", "True"]
