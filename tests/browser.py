"""Headless Chromium for local files, driven by the DevTools protocol over a pipe."""

import json
import os
import select
import subprocess
from itertools import count

_TIMEOUT_SECONDS = 300
_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
)
# Chromium reads commands from descriptor 3, and writes to descriptor 4.
_REDIRECTION = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
PHONE_WIDTH = 360


class Browser:
    """One tab at phone width. `events` holds the protocol's events since `open_file`."""

    def __init__(self, executable, profile_directory):
        flags = [*_FLAGS, f"--user-data-dir={profile_directory}"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags.append("--no-sandbox")
        self._process = subprocess.Popen(
            ["sh", "-c", _REDIRECTION, "sh", executable, *flags, "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._buffer, self._ids, self._session, self.events = b"", count(1), {}, []

    def __enter__(self):
        target = self.send_command("Target.createTarget", url="about:blank")
        self._session = self.send_command("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.send_command(f"{domain}.enable")
        self.send_command(
            "Emulation.setDeviceMetricsOverride",
            width=PHONE_WIDTH,
            height=740,
            deviceScaleFactor=1,
            mobile=True,
        )
        return self

    def __exit__(self, *_):
        # Chromium exits when its pipe closes.
        try:
            self._process.communicate(timeout=_TIMEOUT_SECONDS)
        finally:
            self._process.kill()

    def send_command(self, method, **parameters):
        command = {"id": next(self._ids), "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._read_message()).get("id") != command["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open_file(self, path):
        self.events.clear()
        self.send_command("Page.navigate", url=path.as_uri())
        while not self.list_events("Page.loadEventFired"):
            self.events.append(self._read_message())

    def call_function(self, source, *arguments):
        """Return the awaited result of the JavaScript function `source` on JSON `arguments`."""
        reply = self.send_command(
            "Runtime.evaluate",
            expression=f"({source})(...{json.dumps(arguments)})",
            returnByValue=True,
            awaitPromise=True,
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def list_events(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def _read_message(self):
        while b"\0" not in self._buffer:
            is_readable = select.select([self._process.stdout], [], [], _TIMEOUT_SECONDS)[0]
            chunk = is_readable and os.read(self._process.stdout.fileno(), 1 << 16)
            assert chunk, "Chromium exited or timed out"
            self._buffer += chunk
        message, _, self._buffer = self._buffer.partition(b"\0")
        return json.loads(message)
