"""Headless Chromium, driven through the few WebDriver commands that the cases need."""

import base64
import json
import os
import shutil
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rig import RigError, wait_until
from rig.process import HOST, Daemon, Port

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--remote-debugging-pipe",  # The browser then ends with its driver.
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _call(method: str, url: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    try:
        with _DIRECT.open(request, timeout=120) as response:
            return json.load(response)["value"]
    except urllib.error.HTTPError as error:
        raise RigError(json.load(error)["value"]["message"]) from None


def _program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise RigError(f"{name} is not on the PATH; run scripts/setup browser")
    return path


class Browser:
    def __init__(self, session_url: str) -> None:
        self._url = session_url

    def open(self, url: str) -> None:
        self._post("url", url="about:blank")
        self.complaints()
        self._post("url", url=url)

    def run(self, script: str, *arguments: object) -> Any:
        return self._post("execute/sync", script=script, args=arguments)

    def texts(self, selector: str) -> list[str]:
        """What each matching element shows, with runs of white space made one space."""
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)"
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def click(self, selector: str) -> None:
        self._post(f"element/{self._find(selector)}/click")

    def type(self, selector: str, text: str) -> None:
        """Replaces what the field holds."""
        select_all, release, erase = "\ue009a", "\ue000", "\ue003"
        keys = select_all + release + erase + text
        self._post(f"element/{self._find(selector)}/value", text=keys)

    def emulate(self, width: int, scheme: str = "light") -> None:
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self._devtools("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self._devtools("Emulation.setEmulatedMedia", features=features)

    def screenshot(self, path: Path) -> None:
        """Of the whole page."""
        width, height = self.run("return [innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        shot = self._devtools("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(shot["data"]))

    def complaints(self) -> list[str]:
        """What the console has logged since the last call: errors, and breaches of the CSP."""
        return [entry["message"] for entry in self._post("se/log", type="browser")]

    def _find(self, selector: str) -> str:
        (element,) = self._post("element", using="css selector", value=selector).values()
        return str(element)

    def _devtools(self, command: str, **parameters: object) -> Any:
        return self._post("goog/cdp/execute", cmd=command, params=parameters)

    def _post(self, command: str, **body: object) -> Any:
        return _call("POST", f"{self._url}/{command}", body)


@contextmanager
def chromium(home: Path) -> Iterator[Browser]:
    flags = [*_FLAGS, f"--user-data-dir={home / 'profile'}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # It refuses to run as root otherwise.
    wanted = {
        "goog:chromeOptions": {"binary": _program("chromium"), "args": flags},
        "goog:loggingPrefs": {"browser": "WARNING"},
    }

    with ExitStack() as cleanup:
        port = Port()
        cleanup.callback(port.release)
        url = f"http://{HOST}:{port.number}"
        command = [_program("chromedriver"), f"--port={port.number}"]
        driver = Daemon("chromedriver", command, home / "output.log")
        cleanup.callback(driver.kill)
        driver.launch()

        def answers() -> bool:
            driver.check_alive()
            try:
                return bool(_call("GET", f"{url}/status")["ready"])
            except OSError:
                return False

        wait_until(answers, "chromedriver answers")
        session = _call("POST", f"{url}/session", {"capabilities": {"alwaysMatch": wanted}})
        session_url = f"{url}/session/{session['sessionId']}"
        cleanup.callback(_call, "DELETE", session_url)
        yield Browser(session_url)
