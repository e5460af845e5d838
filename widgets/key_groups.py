"""The sections of the help screen. A key binding without a group is not listed in the help."""

from textual.binding import Binding

MOVE = Binding.Group("Move")
STEPS = Binding.Group("Steps")
CHARTS = Binding.Group("Charts")
LISTS = Binding.Group("Samples and runs")
CONSOLE = Binding.Group("Console")
APP = Binding.Group("App")
DECISIONS = Binding.Group("Baseline and notes")
GROUPS = (MOVE, STEPS, CHARTS, DECISIONS, LISTS, CONSOLE, APP)

# Several pages bind these keys. They share the tooltips, so that the help lists each key only once.
OPENS = "open the metric, run, chart, sample or finding"
MARKS = "mark the run or the group to compare"
MARKS_ALL = "mark all that the filter shows; again, none"
COPIES = "copy the completion, or a checkpoint's path"
