"""Drives headless Chromium with real mouse and key events, over its DevTools pipe."""

import base64
import json
import os
import select
import shutil
import subprocess

PROGRAM = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --remote-debugging-pipe""".split()
TIMEOUT_S = 120
ROW_PX = 20
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "End": 35, "Home": 36}
KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}

HELPERS = """
const find = (selector) => document.querySelector(selector);
const all = (selector) =>
  [...document.querySelectorAll(selector)].filter((each) => each.getClientRects().length);
const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
"""


class Browser:
    def __init__(self, folder):
        flags = [*FLAGS, f"--user-data-dir={folder}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        # It reads requests from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", PROGRAM, *flags]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0)
        self.unread, self.last_id, self.session, self.events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")
        self.call("Runtime.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        self.process.stdin.close()
        try:
            self.process.wait(TIMEOUT_S)
        finally:
            self.process.kill()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT_S)[0], "no answer"
            part = self.process.stdout.read(1 << 16)
            assert part, "the browser ended"
            self.unread += part
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        self.events.append(message.get("method"))
        assert message.get("method") != "Runtime.exceptionThrown", json.dumps(message)
        return message

    def call(self, method, **params):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in message, message
        return message["result"]

    def load(self, method, **params):
        self.events.clear()
        self.call(method, **params)
        while "Page.loadEventFired" not in self.events:
            self.receive()
        self.js("drawn()")

    def open(self, page, width=1200, height=900, scheme="light", fragment=""):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        # With a new query, a page that is already open is loaded anew.
        self.load("Page.navigate", url=f"{page.as_uri()}?{self.last_id}#{fragment}")
        return self

    def reload(self):
        # From inside, since the browser may not have heard of the latest pushState yet.
        self.load("Runtime.evaluate", expression="location.reload()")

    def go(self, steps):
        self.js(f"new Promise((done) => (onpopstate = () => done(), history.go({steps})))")
        self.js("drawn()")

    def js(self, expression):
        code = f"{{ {HELPERS} {expression} }}"
        answer = self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer["result"]
        return answer["result"].get("value")

    def texts(self, selector):
        """Of the elements that are shown, with white space made uniform."""
        found = self.js(f"all({json.dumps(selector)}).map((each) => each.innerText)")
        return [" ".join(text.split()) for text in found]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def mouse(self, x, y, clicks=False, shift=False):
        event = {"x": x, "y": y, "modifiers": 8 if shift else 0}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **event)
        for kind in ("mousePressed", "mouseReleased") if clicks else ():
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **event)

    def bounds(self, element):
        code = f"const it = {element}; it.scrollIntoView({{ block: 'nearest' }});"
        return self.js(code + "it.getBoundingClientRect().toJSON()")

    def click(self, label, selector="button"):
        """Clicks the first such element whose text starts with the label."""
        test = f"(each) => each.innerText?.startsWith({json.dumps(label)}) ?? true"
        box = self.bounds(f"all({json.dumps(selector)}).find({test})")
        self.mouse(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, clicks=True)

    def choose(self, menu, label):
        self.js(
            f"""const menu = all("label").find((it) => it.innerText.startsWith("{menu}")).control;
            menu.value = [...menu.options].find(({{ text }}) => text.startsWith("{label}")).value;
            menu.dispatchEvent(new Event("change"))"""
        )

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def search(self, text):
        self.js("document.activeElement.blur()")
        self.press("/")
        self.call("Input.insertText", text=text)

    def box(self, share, row, **how):
        """Points at a box of the flame graph, and returns the lines of its tooltip."""
        frame = self.bounds("find('#flame-frame')")
        self.mouse(frame["x"] + share * frame["width"], frame["y"] + (row + 0.5) * ROW_PX, **how)
        return self.texts("#tooltip > *")

    def color(self, share, row):
        place = f"{share} * find('#flame').width, {row * ROW_PX + 2}, 1, 1"
        return self.js(f"[...find('#flame').getContext('2d').getImageData({place}).data]")[:3]

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
