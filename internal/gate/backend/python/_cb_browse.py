"""Loads one page in headless Chromium, prints its text, and may save a screenshot.

Arguments: the browser, the URL, a path for the screenshot or "", and how many
seconds a page gets to stop fetching. Some never stop.
"""

from __future__ import annotations

import base64
import fcntl
import json
import os
import select
import subprocess
import sys
import tempfile
import time
from typing import Any

Message = dict[str, Any]

FLAGS = [
    "--headless",
    # Chromium's own sandbox needs user namespaces, which ours has shut off.
    "--no-sandbox",
    "--no-zygote",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--window-size=1280,800",
    "--remote-debugging-pipe",
]


class Browser:
    """Speaks the DevTools protocol over Chromium's descriptors 3 and 4."""

    def __init__(self, program: str) -> None:
        pipes = [*os.pipe(), *os.pipe()]
        theirs_in, self.orders, self.answers, theirs_out = (fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 10) for fd in pipes)
        for fd in pipes:
            os.close(fd)
        os.dup2(theirs_in, 3)
        os.dup2(theirs_out, 4)
        # Only the page gets the proxy, so Chromium's calls to its maker go nowhere.
        env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        self.log = f"{tempfile.mkdtemp()}/log"
        with open(self.log, "wb") as log:
            argv = [program, *FLAGS, f"--user-data-dir={tempfile.mkdtemp()}", "about:blank"]
            subprocess.Popen(argv, env=env, pass_fds=(3, 4), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        for fd in (3, 4, theirs_in, theirs_out):
            os.close(fd)
        self.unread = bytearray()
        self.sent = 0
        self.session: Message = {}
        self.frame = ""
        self.reached: set[str] = set()
        self.status = 200

    def receive(self, timeout: float | None = None) -> Message:
        while (end := self.unread.find(0)) < 0:
            if not select.select([self.answers], [], [], timeout)[0]:
                return {}
            if not (chunk := os.read(self.answers, 1 << 20)):
                with open(self.log, errors="replace") as log:
                    sys.exit(f"Chromium stopped:\n{log.read()[-2000:]}")
            self.unread += chunk
        message: Message = json.loads(self.unread[:end])
        del self.unread[: end + 1]
        self.notice(message.get("method"), message.get("params", {}))
        return message

    def notice(self, event: str | None, details: Message) -> None:
        if event == "Inspector.targetCrashed":
            sys.exit("The page crashed. It may need more 'memory'.")
        if event == "Page.javascriptDialogOpening":
            self.send("Page.handleJavaScriptDialog", accept=False)
        if details.get("frameId") != self.frame:
            return
        if event == "Page.lifecycleEvent":
            self.reached = set() if details["name"] == "init" else self.reached | {details["name"]}
        elif event == "Network.responseReceived" and details["type"] == "Document":
            self.status = details["response"]["status"]

    def send(self, method: str, **params: object) -> int:
        self.sent += 1
        with open(self.orders, "wb", closefd=False) as orders:
            orders.write(
                json.dumps({"id": self.sent, "method": method, "params": params, **self.session}).encode() + b"\0"
            )
        return self.sent

    def call(self, method: str, **params: object) -> Message:
        number = self.send(method, **params)
        while (message := self.receive()).get("id") != number:
            pass
        if "error" in message:
            sys.exit(f"Chromium could not do {method}: {message['error']['message']}")
        return dict(message["result"])

    def load(self, url: str, patience: float) -> None:
        context = self.call(
            "Target.createBrowserContext", proxyServer=os.environ["HTTP_PROXY"], proxyBypassList="<-loopback>"
        )
        self.frame = self.call("Target.createTarget", url="about:blank", **context)["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=self.frame, flatten=True)
        for domain in ("Inspector", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        started = self.call("Page.navigate", url=url)
        if started.get("errorText") and self.status < 400:
            sys.exit(f"The page did not load: {started['errorText']}")
        self.reached.discard("networkIdle")
        while "DOMContentLoaded" not in self.reached:
            self.receive()
        deadline = time.monotonic() + patience
        while "networkIdle" not in self.reached and (left := deadline - time.monotonic()) > 0:
            self.receive(left)
        if "networkIdle" not in self.reached:
            print(
                f"The text may be incomplete: the page was still fetching after {patience:g}s. Raise the timeout.",
                file=sys.stderr,
            )

    def text(self) -> str:
        # In a world of its own, the page's scripts cannot replace what reads it.
        world = self.call("Page.createIsolatedWorld", frameId=self.frame)["executionContextId"]
        script = "[location.protocol, document.body?.innerText ?? document.documentElement?.textContent ?? '']"
        protocol, text = self.call("Runtime.evaluate", expression=script, contextId=world, returnByValue=True)[
            "result"
        ]["value"]
        if self.status >= 400:
            sys.exit(f"The page answered {self.status}.")
        if protocol == "chrome-error:":
            sys.exit("The page led on to another that did not load.")
        return str(text)


def main() -> None:
    program, url, screenshot, patience = sys.argv[1:]
    browser = Browser(program)
    browser.load(url, float(patience))
    if not (text := browser.text()).strip():
        print("The page has no text of its own. Frames, shadow DOM and PDFs are not read.", file=sys.stderr)
        if not screenshot:
            sys.exit(1)
    sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
    if screenshot:
        image = base64.b64decode(browser.call("Page.captureScreenshot")["data"])
        os.makedirs(os.path.dirname(screenshot) or ".", exist_ok=True)
        with open(screenshot, "wb") as file:
            file.write(image)


if __name__ == "__main__":
    main()
