"""Draws braille lines with plotext. No other module imports plotext.

A NaN, or a point far outside the limits, makes plotext's native code abort the process. So it is only given
points that have been rounded to dots and clipped to the canvas.
"""

from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from grpotop.model.series import Ints, Mask
from grpotop.stubbed_modules import stubbed_modules

# A braille character is a grid of dots, and its code is that of the blank one plus a bit for each dot.
DOTS_ACROSS = 2
DOTS_DOWN = 4
BLANK_BRAILLE = 0x2800

# Importing plotext builds its manual, which takes two thirds of the import time, and loads its own tests and
# Pillow. These stubs skip all three.
_STUB_MODULES: dict[str, Any] = {
    "plotext._doc.doc": SimpleNamespace(docs=None),
    "plotext._tests.run": SimpleNamespace(test=None),
    "PIL": None,
}


def braille(xs: Ints, ys: Ints, joined: Mask, width: int, height: int) -> Ints:
    """Draw points, given in dots, and return the braille bits of each cell, top row first.

    A point that is `joined` is linked by a line to the one before it.
    """
    if not len(xs):
        return np.zeros((height, width), np.int64)
    xs = xs.clip(0, width * DOTS_ACROSS - 1)
    ys = ys.clip(0, height * DOTS_DOWN - 1)
    # To save time, drop the points in the middle of a horizontal line, which do not change the picture.
    is_flat = (ys[:-2] == ys[1:-1]) & (ys[1:-1] == ys[2:])
    is_needed = np.ones(len(xs), bool)
    is_needed[1:-1] = ~(is_flat & joined[1:-1] & joined[2:])
    points = np.stack((xs, ys, joined))[:, is_needed]
    return _draw(points.tobytes(), width, height)


@lru_cache(maxsize=128)
def _draw(points: bytes, width: int, height: int) -> Ints:
    """Draw the points with plotext. They are passed as bytes because `lru_cache` cannot hash an array."""
    xs, ys, joined = np.frombuffer(points, np.int64).reshape(3, -1)
    figure = _figure()
    figure.clear.data()
    figure.plot_size(width, height)
    # The figure's limits are 0 and 1, and each point is put at the centre of its dot.
    x_shares = (xs + 0.5) / (width * DOTS_ACROSS)
    y_shares = (ys + 0.5) / (height * DOTS_DOWN)
    signal = figure.signal(x_shares.tolist(), y_shares.tolist(), marker="braille")
    if joined.any():
        signal.lines(True)
        # All points are connected, so remove the line that leads to each point that is not `joined`.
        for index in np.flatnonzero(joined[1:] == 0).tolist():
            signal.line(index + 1, False)
    figure.draw(signal)
    return _braille_bits(figure.build().string(True), width, height)


def _braille_bits(picture: str, width: int, height: int) -> Ints:
    """Parse the text that plotext drew into the braille bits of each cell."""
    rows = [row.ljust(width)[:width] for row in picture.splitlines()[:height]]
    text = "".join(rows).ljust(width * height)
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.int64).reshape(height, width)
    return np.where(codes >= BLANK_BRAILLE, codes - BLANK_BRAILLE, 0)


@lru_cache(maxsize=1)
def _figure() -> Any:
    """Return a plotext figure with no axes and no ticks, whose limits are 0 and 1."""
    plotext = _import_plotext()
    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.axes(False)
    for axis in "xy":
        figure.ruler(axis).lim(0, 1).alignment(lim="edge").frequency(0)
    return figure


def _import_plotext() -> Any:
    with stubbed_modules(_STUB_MODULES):
        import plotext
    return plotext
