"""Pictures of the screen, and the names under which pictures are saved."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from textual.app import App

if TYPE_CHECKING:
    from grpotop.tui.dashboard import Dashboard

_MAX_NAME_CHARACTERS_IN_FILE_NAME = 80


def screenshot_svg(app: App[Any]) -> str:
    return app.export_screenshot(title="grpotop")


def save_picture(dashboard: "Dashboard", suffix: str, draw: Callable[[], bytes]) -> None:
    """Save a picture in the current folder, under a name made from what it shows."""
    data = dashboard.data
    subject = "comparison" if data.compared else data.run.name[:_MAX_NAME_CHARACTERS_IN_FILE_NAME]
    file_stem = re.sub(r"[^\w.-]+", "-", f"grpotop-{subject}-{dashboard.page.name}")
    dashboard.monitor.saver.save_picture(file_stem, suffix, draw, dashboard.show_toast)
