"""One line for the node's GPUs."""

from collections.abc import Sequence

from msgspec import Struct
from rich.segment import Segment

from grpotop.model.snapshot import Gpu
from grpotop.widgets.cells import Line, width_of
from grpotop.widgets.theme.glyphs import meter
from grpotop.widgets.theme.palette import Palette

_GIB = 1 << 30
_METER_CELLS = 8
_ALIGNED_PERCENT_CELLS = 5


class _GaugeLayout(Struct, frozen=True):
    """Which details are shown for each GPU."""

    has_meter: bool = False
    is_roomy: bool = False
    """Whether there are wider gaps, and the total memory is given."""
    has_memory: bool = True


_LAYOUTS_WIDEST_FIRST = (
    _GaugeLayout(has_meter=True, is_roomy=True),
    _GaugeLayout(is_roomy=True),
    _GaugeLayout(),
    _GaugeLayout(has_memory=False),
)


def gpu_strip(gpus: Sequence[Gpu], run_pids: frozenset[int], width: int, palette: Palette) -> Line:
    """Draw every GPU in the widest layout that fits. A star marks the GPUs that the run uses."""
    for layout in _LAYOUTS_WIDEST_FIRST:
        line = [Segment(" GPU", palette.quiet)]
        for gpu in gpus:
            line += _gauge(gpu, layout, palette, in_use=bool(gpu.pids & run_pids))
        if width_of(line) <= width:
            break
    return line


def _gauge(gpu: Gpu, layout: _GaugeLayout, palette: Palette, *, in_use: bool) -> Line:
    """Draw one GPU's index, utilisation and memory."""
    gap = "  " if layout.is_roomy else " "
    if in_use:
        colour = palette.accent
        name = f"{gap}{gpu.index}*"
    else:
        colour = palette.muted
        name = f"{gap}{gpu.index}:"
    name_style = palette.ink(colour, bold=in_use)

    if layout.has_meter:
        line = [Segment(f"{name} ", name_style), *meter(gpu.utilisation or 0, _METER_CELLS, colour, palette)]
    else:
        line = [Segment(name, name_style)]
    line.append(Segment(_utilisation_text(gpu, layout), palette.plain))
    if layout.has_memory:
        line.append(Segment(_memory_text(gpu, layout), palette.quiet))
    return line


def _utilisation_text(gpu: Gpu, layout: _GaugeLayout) -> str:
    text = "n/a" if gpu.utilisation is None else f"{gpu.utilisation:.0%}"
    return text.rjust(_ALIGNED_PERCENT_CELLS) if layout.is_roomy else text


def _memory_text(gpu: Gpu, layout: _GaugeLayout) -> str:
    if gpu.memory_used is None or not gpu.memory_total:
        return ""
    if layout.is_roomy:
        return f" {gpu.memory_used / _GIB:.0f}/{gpu.memory_total / _GIB:.0f}G"
    return f" {gpu.memory_used / _GIB:.0f}G"
