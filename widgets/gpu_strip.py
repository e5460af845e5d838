"""One line for the node's GPUs."""

from collections.abc import Sequence

from rich.segment import Segment

from grpotop.model.snapshot import Gpu
from grpotop.widgets.cells import Line, width_of
from grpotop.widgets.theme.glyphs import meter
from grpotop.widgets.theme.palette import Palette

_GIB = 1 << 30


def gpu_strip(gpus: Sequence[Gpu], run_pids: frozenset[int], width: int, palette: Palette) -> Line:
    """A star marks the GPUs that the run uses."""
    for detail in (3, 2, 1, 0):
        line = [Segment(" GPU", palette.quiet)]
        for gpu in gpus:
            line += _gauge(gpu, detail, palette, in_use=bool(gpu.pids & run_pids))
        if width_of(line) <= width:
            break
    return line


def _gauge(gpu: Gpu, detail: int, palette: Palette, *, in_use: bool) -> Line:
    colour = palette.accent if in_use else palette.muted
    name = f"{' ' * min(2, max(1, detail))}{gpu.index}{'*' if in_use else ':'}"
    line = [Segment(f"{name} " if detail > 2 else name, palette.ink(colour, bold=in_use))]
    if detail > 2:
        line += meter(gpu.utilisation or 0, 8, colour, palette)
    busy = "n/a" if gpu.utilisation is None else f"{gpu.utilisation:.0%}"
    line.append(Segment(busy.rjust(5 if detail > 1 else 0), palette.plain))
    if detail and gpu.memory_used is not None and gpu.memory_total:
        total = f"/{gpu.memory_total / _GIB:.0f}" if detail > 1 else ""
        line.append(Segment(f" {gpu.memory_used / _GIB:.0f}{total}G", palette.quiet))
    return line
