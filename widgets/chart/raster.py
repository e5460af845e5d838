"""Braille lines, drawn by plotext. No other module imports it.

One NaN, or one point far outside the limits, makes plotext's kernel abort the process. So it is only
ever given whole dots that lie on the canvas.
"""

import sys
from functools import lru_cache
from types import ModuleType, SimpleNamespace
from typing import Any, cast

import numpy as np

from grpotop.model.series import Ints

DOTS_ACROSS, DOTS_DOWN = 2, 4
BRAILLE = 0x2800


def braille(xs: Ints, ys: Ints, joined: Ints, width: int, height: int) -> Ints:
    """Each cell's dots as braille bits, top row first. A point that is `joined` links to the one before."""
    if not len(xs):
        return np.zeros((height, width), np.int64)
    xs, ys = xs.clip(0, width * DOTS_ACROSS - 1), ys.clip(0, height * DOTS_DOWN - 1)
    # Each point has a cost, and one in the middle of a level stretch adds nothing.
    needed = np.ones(len(xs), bool)
    needed[1:-1] = (ys[:-2] != ys[1:-1]) | (ys[2:] != ys[1:-1]) | (joined[1:-1] == 0) | (joined[2:] == 0)
    return _draw(np.stack((xs, ys, joined))[:, needed].tobytes(), width, height)


@lru_cache(maxsize=128)
def _draw(points: bytes, width: int, height: int) -> Ints:
    xs, ys, joined = np.frombuffer(points, np.int64).reshape(3, -1)
    figure = _figure()
    figure.clear.data()
    figure.plot_size(width, height)
    x, y = (xs + 0.5) / (width * DOTS_ACROSS), (ys + 0.5) / (height * DOTS_DOWN)
    signal = figure.signal(x.tolist(), y.tolist(), marker="braille")
    if joined.any():
        signal.lines(True)
        for index in np.flatnonzero(joined[1:] == 0).tolist():
            signal.line(index + 1, False)
    figure.draw(signal)
    rows = figure.build().string(True).splitlines()[:height]
    text = "".join(row.ljust(width)[:width] for row in rows).ljust(width * height)
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.int64).reshape(height, width)
    return np.where(codes >= BRAILLE, codes - BRAILLE, 0)


@lru_cache(maxsize=1)
def _figure() -> Any:
    # Two thirds of plotext's import time goes into building its manual, so that module is stood in for.
    sys.modules.setdefault("plotext._doc.doc", cast(ModuleType, SimpleNamespace(docs=None)))
    sys.modules.setdefault("PIL", cast(ModuleType, None))  # It loads Pillow if it can, for pictures.
    import plotext

    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.axes(False)
    for axis in "xy":
        figure.ruler(axis).lim(0, 1).alignment(lim="edge").frequency(0)
    return figure
