"""Every use of the parts of Textual that are not public, each with the reason for it.

Any release of Textual may change these parts, so `pyproject.toml` holds it to one minor version. Read this
module again before you raise that version. A test fails if another module reaches for such a part.
"""

import asyncio
import codecs
import concurrent.futures
from collections.abc import Callable, Iterable
from functools import partial
from typing import cast

from textual import on
from textual.app import App
from textual.binding import Binding, BindingsMap
from textual.containers import Container
from textual.drivers import linux_driver
from textual.events import AppBlur, Blur, Focus, Hide, Key, Paste
from textual.geometry import Size
from textual.message import Message
from textual.message_pump import MessagePump
from textual.reactive import var
from textual.screen import Screen
from textual.widget import Widget

# If a key's handler takes longer than this, the next keys are delivered without waiting for it.
_KEY_TIMEOUT_SECONDS = 5
# A message that is being handled is in no queue, so the queues must be empty this many times in a row.
_IDLE_ROUNDS_NEEDED = 2
# While the input thread waits for a key to be handled, it checks this often whether the app is exiting.
_EXIT_POLL_SECONDS = 0.01

_RESET_STYLE_AND_CLEAR_SCREEN = "\x1b[0m\x1b[2J"


class UnscrolledWidget(Widget):
    """A widget that never scrolls.

    Textual's own `virtual_size` repaints the whole widget after each layout. This one does not.
    """

    virtual_size = var(Size())


class UnscrolledContainer(Container):
    """A container that never scrolls. It redefines `virtual_size` as `UnscrolledWidget` does."""

    virtual_size = var(Size())


class QuietFocusWidget(Widget):
    """A widget that shows its focus without a full repaint, and keeps the focus while it is hidden."""

    def show_focus(self) -> None:
        """Redraw whatever shows that the widget has gained or lost the focus."""
        raise NotImplementedError

    @on(Focus)
    @on(Blur)
    def update_has_focus(self, event: Focus | Blur) -> None:
        """Replace Textual's focus handlers, which repaint the whole widget though only its frame changes."""
        event.prevent_default()
        self.has_focus = isinstance(event, Focus)

    def watch_has_focus(self, has_focus: bool) -> None:
        """Replace Textual's watcher, which would apply the style sheet again and repaint the widget."""
        self.show_focus()

    def on_hide(self, event: Hide) -> None:
        """Keep the focus while hidden. A narrow terminal hides the list, but its keys must still work."""
        event.prevent_default()


class QuietFocusScreen(Screen[None]):
    """A screen on which moving the focus repaints nothing. Textual's own `focused` repaints all of it."""

    focused = var[Widget | None](None, init=False)

    def replace_bindings(self, bindings: Iterable[Binding]) -> None:
        """Replace the screen's key bindings. Textual has a public way to bind keys only for the whole app."""
        self._bindings = BindingsMap(bindings)


class PacedApp(App[None]):
    """An app that receives each key only after the previous key has been fully handled."""

    def __init__(self) -> None:
        super().__init__(driver_class=TerminalDriver)

    async def finish_key(self) -> None:
        """Wait until the key that was last sent, and all the messages that it caused, have been handled.

        Textual has no public way to wait for this, so we look at the message queue of every widget.
        """
        idle_rounds = 0
        while idle_rounds < _IDLE_ROUNDS_NEEDED:
            app_and_main_screen = [self, *self.screen_stack[:1]]
            for pump in app_and_main_screen:
                if not await _wait_for_queued_messages(pump):
                    return
            nodes = [self, *self.screen.walk_children(with_self=True)]
            if any(node.message_queue_size for node in nodes):
                idle_rounds = 0
            else:
                idle_rounds += 1

    def on_app_blur(self, event: AppBlur) -> None:
        """Stop Textual from dropping the focus while the user is in another window.

        The layout depends on which pane has the focus, and would otherwise shift.
        """
        event.prevent_default()


async def _wait_for_queued_messages(pump: MessagePump) -> bool:
    """Wait until a pump has handled the messages that are in its queue.

    Return False if the pump is closing, as when the app exits, or if the wait times out.
    """
    queue_drained = asyncio.get_running_loop().create_future()
    is_queued = pump.call_later(lambda: queue_drained.set_result(None))
    if is_queued:
        await asyncio.wait([queue_drained], timeout=_KEY_TIMEOUT_SECONDS)
    return queue_drained.done()


class TerminalDriver(linux_driver.LinuxDriver):
    """Textual's terminal driver, with changes to how it reads the keyboard and how it exits."""

    def run_input_thread(self) -> None:
        """Read the keyboard with a decoder that replaces bytes that are not UTF-8.

        Textual decodes strictly and has no setting for that, so one Latin-1 key would crash the app. While
        this thread runs, `getincrementaldecoder` is monkey-patched in Textual's driver module.
        """
        driver_globals = vars(linux_driver)
        strict_decoder = driver_globals["getincrementaldecoder"]
        driver_globals["getincrementaldecoder"] = _lenient_decoder
        try:
            super().run_input_thread()
        finally:
            driver_globals["getincrementaldecoder"] = strict_decoder

    def process_message(self, message: Message) -> None:
        """Hand a message to the app and, if it is a key, wait until it has taken effect.

        Textual sends a key to whatever has the focus on arrival. In a burst such as `g412⏎`, the digits
        would otherwise arrive before `g` has opened its prompt.
        """
        super().process_message(message)
        if not isinstance(message, Key | Paste):
            return
        app = cast(PacedApp, self._app)
        finished = asyncio.run_coroutine_threadsafe(app.finish_key(), self._loop)
        while not self.exit_event.is_set():
            try:
                finished.result(timeout=_EXIT_POLL_SECONDS)
            except concurrent.futures.TimeoutError:
                continue
            return

    def stop_application_mode(self) -> None:
        """Clear the screen on exit. Otherwise, if the window has grown, tmux leaves our rows in the shell."""
        self.write(_RESET_STYLE_AND_CLEAR_SCREEN)
        super().stop_application_mode()


def _lenient_decoder(encoding: str) -> Callable[[], codecs.IncrementalDecoder]:
    return partial(codecs.getincrementaldecoder(encoding), errors="replace")


def terminal_writer(app: App[object]) -> Callable[[str], None] | None:
    """Return the function that writes to the app's terminal, or None if the app is not running in one.

    Patches must go through the driver to stay in order with Textual's own output, and an app has no public
    way to reach its driver.
    """
    driver = app._driver
    if driver is None or not app.is_running or app.is_headless:
        return None
    return driver.write
