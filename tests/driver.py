"""A driver that runs the app with Textual's pilot, and reads the screen that Textual composes."""

import asyncio
import time
from contextlib import asynccontextmanager, closing

from textual.events import Key

from grpotop.tui.app import Grpotop
from grpotop.tui.choices import Choices
from grpotop.widgets.theme.palette import Depth
from tests.support import live_monitor

LONGEST_WAIT_SECONDS = 20


class Driver:
    """A user of the running app, who presses keys and looks at the screen."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.dashboard = pilot.app.dashboard

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, keys):
        """Press keys as a terminal paces them, and return the screen. Give Textual's names, with spaces."""
        for key in keys.split():
            self.app.post_message(Key(key, " " if key == "space" else None))
            await self.app.finish_key()
        await self.pilot.pause(0)
        await self.pilot.pause(0)
        return self.screen

    async def until(self, condition):
        """Wait until a text is on screen or a function returns true, and return the screen."""
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while not self._holds(condition):
            assert time.monotonic() < deadline, f"never saw {condition!r} on:\n{self.screen}"
            await asyncio.sleep(0.02)
        return self.screen

    def _holds(self, condition):
        if isinstance(condition, str):
            return condition in self.screen
        return condition()


@asynccontextmanager
async def driving(*paths, size=(160, 45), **options):
    """Run the app on live paths, and yield its driver."""
    with closing(live_monitor(*paths)) as monitor:
        app = Grpotop(monitor, Choices(), Depth.TRUE_COLOUR, **options)
        async with app.run_test(size=size, notifications=True) as pilot:
            app.watch_files()
            driver = Driver(pilot)
            await driver.press("")
            yield driver
