"""The sections of the help screen. A binding that names none stays out of it."""

from textual.binding import Binding

MOVE = Binding.Group("Move")
STEPS = Binding.Group("Steps")
CHARTS = Binding.Group("Charts")
LISTS = Binding.Group("Samples and runs")
CONSOLE = Binding.Group("Console")
APP = Binding.Group("App")
GROUPS = (MOVE, STEPS, CHARTS, LISTS, CONSOLE, APP)

# These tooltips are shared, so that the help has one line for each, whichever pages bind the key.
OPENS = "open the metric, run, chart, sample or finding"
MARKS = "mark the run or the group to compare"
MARKS_ALL = "mark all that the filter shows; again, none"
COPIES = "copy the completion, or a checkpoint's path"
