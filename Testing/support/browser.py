"""Opens a page in headless Chromium and tells what happened, through the DevTools protocol on a pipe."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from itertools import count
from tempfile import TemporaryDirectory

import pytest

FLAGS = [
    "--headless",
    "--no-sandbox",  # Containers lack what the sandbox needs, and the page is our own.
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]

# For each picture, the share of its pixels that are not white.
INK = """[...document.images].map(image => {
    if (!image.naturalWidth) return 0;
    const context = new OffscreenCanvas(300, 200).getContext("2d");
    context.drawImage(image, 0, 0, 300, 200);
    const pixels = new Uint32Array(context.getImageData(0, 0, 300, 200).data.buffer);
    return pixels.filter(pixel => pixel && pixel != 0xffffffff).length / pixels.length;
})"""


@dataclass
class Visit:
    errors: list[str]
    requests: list[str]
    ink: list[float]
    text: str
    scripts: int


def visit(page):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")
    events, numbers = [], count()
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        subprocess.Popen(
            # Chromium reads commands on descriptor 3 and answers on 4.
            [
                "sh",
                "-c",
                'exec "$@" 3<&0 4>&1 </dev/null >/dev/null',
                "sh",
                program,
                f"--user-data-dir={profile}",
                *FLAGS,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as browser,
    ):
        messages = _messages(browser.stdout)

        def wait_for(key, value):
            for message in messages:
                events.append(message)
                if message.get(key) == value:
                    return message
            raise RuntimeError("Chromium ended early.")

        def call(method, session=None, **params):
            request = {"id": next(numbers), "method": method, "params": params} | (
                {"sessionId": session} if session else {}
            )
            browser.stdin.write(json.dumps(request).encode() + b"\0")
            browser.stdin.flush()
            return wait_for("id", request["id"])["result"]

        target = call("Target.createTarget", url="about:blank")["targetId"]
        tab = call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Log", "Network", "Runtime", "Page"):
            call(f"{domain}.enable", tab)
        call("Page.navigate", tab, url=page.as_uri())
        loaded = "new Promise(done => document.readyState == 'complete' ? done() : addEventListener('load', done))"
        question = f"{loaded}.then(() => [{INK}, document.body.innerText, document.scripts.length])"
        answers = call("Runtime.evaluate", tab, expression=question, returnByValue=True, awaitPromise=True)
        call("Browser.close")

    def seen(*methods):
        return [event["params"] for event in events if event.get("method") in methods]

    addresses = [event["request"]["url"] for event in seen("Network.requestWillBeSent")]
    return Visit(
        [str(event) for event in seen("Log.entryAdded", "Runtime.exceptionThrown")],
        [address for address in addresses if not address.startswith("data:") and address != page.as_uri()],
        *answers["result"]["value"],
    )


def _messages(stream):
    rest = b""
    while chunk := stream.read1():
        *whole, rest = (rest + chunk).split(b"\0")
        yield from map(json.loads, whole)
