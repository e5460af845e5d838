"""Drives the app with Textual's pilot, and reads the screen that Textual composes."""

import asyncio
import time
from contextlib import asynccontextmanager, closing

from textual.events import Key

from grpotop.tui.app import Grpotop
from grpotop.tui.choices import Choices
from grpotop.widgets.theme.palette import Depth
from tests.support import live_monitor


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.dashboard = pilot, pilot.app, pilot.app.dashboard

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, keys):
        """Keys are named as Textual names them, with spaces between. They are paced as in a terminal."""
        for key in keys.split():
            self.app.post_message(Key(key, None))
            await self.app.finish_key()
        await self.pilot.pause(0)
        await self.pilot.pause(0)
        return self.screen

    async def until(self, condition):
        deadline = time.monotonic() + 20
        while not (condition in self.screen if isinstance(condition, str) else condition()):
            assert time.monotonic() < deadline, f"never saw {condition!r} on:\n{self.screen}"
            await asyncio.sleep(0.02)
        return self.screen


@asynccontextmanager
async def driving(*paths, size=(160, 45), **options):
    with closing(live_monitor(*paths)) as monitor:
        app = Grpotop(monitor, Choices(), Depth.TRUE_COLOUR, **options)
        async with app.run_test(size=size, notifications=True) as pilot:
            app.watch_files()
            driver = Driver(pilot)
            await driver.press("")
            yield driver
