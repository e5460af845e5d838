"""Every thread and timer. The monitor joins sources to runs, and is all that a front end talks to."""

from grpotop.monitor.demand import Demand
from grpotop.monitor.monitor import Monitor

__all__ = ["Demand", "Monitor"]
