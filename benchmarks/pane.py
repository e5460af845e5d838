"""A program in a real tmux pane, observed through tmux's control mode, which reports output as it comes."""

import os
import re
import shlex
import subprocess
import threading
import time
import uuid

import psutil

BRAILLE = re.compile(rb"\xe2[\xa0-\xa3][\x81-\xbf]")
ESCAPED = re.compile(rb"\\([0-7]{3})")


class Pane:
    def __init__(self, command, environment, size=(160, 45)):
        self.output = []  # Pairs of a time and some bytes.
        self._tmux = ["tmux", "-u", "-f", os.devnull, "-L", f"bench-{uuid.uuid4().hex[:8]}"]
        gated = f"read go; exec {shlex.join(map(str, command))}"
        session = ["new-session", "-x", str(size[0]), "-y", str(size[1]), "sh", "-c", gated]
        self._client = subprocess.Popen(
            [*self._tmux, "-C", *session], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        threading.Thread(target=self._listen, daemon=True).start()
        self._send(f"refresh-client -C {size[0]}x{size[1]}")
        time.sleep(0.4)
        self.process = psutil.Process(int(self._ask("display-message", "-p", "#{pane_pid}")))
        self.started = self.press("Enter")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        family = self._family()
        self._ask("kill-server")
        for process in psutil.wait_procs(family, timeout=3)[1]:
            process.kill()
        self._client.wait()

    def press(self, key):
        now = time.monotonic()
        self._send(f"send-keys {key}")
        return now

    def screen(self):
        return self._ask("capture-pane", "-p")

    def since(self, moment):
        return [(when, data) for when, data in self.output if when > moment]

    def seconds_until(self, pattern, moment, timeout=120):
        while time.monotonic() < moment + timeout:
            for when, data in self.since(moment):
                if pattern.search(data):
                    return when - moment
            time.sleep(0.02)
        raise TimeoutError(f"no {pattern.pattern!r} on:\n{self.screen()}")

    def repaint_seconds(self, key):
        """From a key to the last byte of the burst that it causes."""
        pressed = self.press(key)
        time.sleep(0.35)
        last = None
        for when, _ in self.since(pressed):
            if last and when - last > 0.05:
                break
            last = when
        return last - pressed if last else 0.35

    def cpu_seconds(self):
        """Of all its threads and child processes."""
        return sum(sum(process.cpu_times()[:4]) for process in self._family())

    def cpu_share(self, during):
        before, started = self.cpu_seconds(), time.monotonic()
        during()
        return (self.cpu_seconds() - before) / (time.monotonic() - started)

    def wait_until_idle(self):
        """Loading keeps a core busy. The bar is this high because LEET animates an unfinished run."""
        while self.cpu_share(lambda: time.sleep(1)) > 0.45:
            pass

    def megabytes(self, measure="VmHWM"):
        statuses = (open(f"/proc/{process.pid}/status").read() for process in self._family())  # noqa: SIM115
        return sum(int(re.search(rf"{measure}:\s+(\d+)", status)[1]) for status in statuses) / 1024

    def _family(self):
        return [self.process, *self.process.children(recursive=True)]

    def _send(self, command):
        self._client.stdin.write(command.encode() + b"\n")
        self._client.stdin.flush()

    def _ask(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, text=True).stdout

    def _listen(self):
        for line in self._client.stdout:
            if line.startswith(b"%output"):
                now, data = time.monotonic(), line.rstrip(b"\n").split(b" ", 2)[2]
                self.output.append((now, ESCAPED.sub(lambda match: bytes([int(match[1], 8)]), data)))
