"""Times the HTML page in headless Chromium, up to the end of the frame that shows each change."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .measure import Failure

# A task that is posted from an animation frame runs once that frame is painted.
PAINTED = """const [state, done] = arguments;
const start = state ? performance.now() : 0;
const before = Number(state ? document.body.dataset.renders : 0);
if (state) location.hash = state;
const look = () => requestAnimationFrame(document.body.dataset.renders > before
    ? () => setTimeout(() => done([performance.now() - start, document.body.innerText])) : look);
look();"""


class Page:
    def __init__(self, driver: Any, path: Path) -> None:
        self._driver = driver
        self._path = path

    def load(self) -> float:
        """The seconds from the start of the navigation."""
        self._driver.get("about:blank")
        self._driver.get(self._path.resolve().as_uri())
        return self.go("", "100.0%")

    def go(self, state: str, expected: str) -> float:
        milliseconds, text = self._driver.execute_async_script(PAINTED, state)
        if expected not in text:
            raise Failure(f"the page shows no '{expected}' for #{state}")
        return float(milliseconds) / 1000

    def first_callees(self, depth: int) -> str:
        """The state that is zoomed so many levels down the hottest path."""
        return str(self._driver.execute_script("""
            const pane = document.querySelector(".flame .pane");
            for (const key of [...Array(arguments[0]).fill("ArrowDown"), "Enter"])
                pane.dispatchEvent(new KeyboardEvent("keydown", {key}));
            return location.hash.slice(1)""", depth))


@contextlib.contextmanager
def in_browser(path: Path) -> Iterator[Page]:
    # Only this row needs Selenium.
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options: Any = webdriver.ChromeOptions()
    for flag in ["--headless", "--disable-gpu", "--window-size=1600,1000", "--no-proxy-server",
                 "--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield Page(driver, path)
