"""Headless Chromium, for pages on disk. It can resolve no host name."""

import json
import os
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

CHROMEDRIVER = Path("/usr/bin/chromedriver")
FLAGS = ["--headless", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1280,900",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking",
         "--disable-component-update", "--no-proxy-server"]

# For each row: its cells, as a cost where there is one and else as text, and then its level.
READ_ROWS = """return Array.from(document.querySelectorAll(arguments[0]), row => [
    ...Array.from(row.cells, cell => cell.dataset.cost ? Number(cell.dataset.cost)
        : (cell.querySelector(".name") ?? cell).textContent),
    Number(row.getAttribute("aria-level"))])"""


class Browser:
    def __init__(self) -> None:
        options: Any = webdriver.ChromeOptions()
        # Chromium has no sandbox for root.
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver: Any = webdriver.Chrome(service=Service(str(CHROMEDRIVER)), options=options)

    def open(self, page: Path | str, state: str = "") -> None:
        self.driver.get("about:blank")
        self.driver.get(f"{Path(page).resolve().as_uri()}#{state}")
        self.wait("document.body.dataset.renders")

    def go(self, state: str) -> None:
        """Edits the URL's fragment."""
        self._until_redrawn("location.hash = arguments[0]", state)

    def back(self) -> None:
        self._until_redrawn("history.back()")

    def _until_redrawn(self, script: str, *arguments: str) -> None:
        before = self.run(f"const {{renders}} = document.body.dataset; {script}; return renders",
                          *arguments)
        self.wait(f"document.body.dataset.renders > {before}")

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def wait(self, condition: str) -> None:
        WebDriverWait(self.driver, 30, 0.02).until(lambda _: self.run(f"return {condition}"))

    def texts(self, selector: str) -> list[str]:
        return list(self.run("return Array.from(document.querySelectorAll(arguments[0]),"
                             " found => found.textContent)", selector))

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def rows(self, within: str = "main") -> list[list[Any]]:
        return list(self.run(READ_ROWS, f"{within} tbody tr:not(:has(.more))"))

    def click(self, selector: str, text: str = "") -> None:
        self.run("return Array.from(document.querySelectorAll(arguments[0]))"
                 ".find(found => found.textContent.includes(arguments[1]))", selector, text).click()

    def press(self, *keys: str) -> None:
        self._actions().send_keys(*keys).perform()

    def point(self, selector: str, across: float, down: int) -> Any:
        """Actions that begin at this share of the element's width, and so many pixels down."""
        box = self.run("return document.querySelector(arguments[0]).getBoundingClientRect()",
                       selector)
        actions = self._actions()
        actions.w3c_actions.pointer_action.move_to_location(
            round(box["x"] + across * box["width"]), round(box["y"] + down))
        return actions

    def drag(self, selector: str, start: float, end: float) -> None:
        self.point(selector, start, 8).click_and_hold().perform()
        self.point(selector, end, 8).release().perform()

    def _actions(self) -> Any:
        chains: Any = ActionChains
        return chains(self.driver, duration=0)

    def troubles(self) -> list[str]:
        """Since the last call: all console messages, and every request but for a page itself."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        requests = [event["params"] for event in events
                    if event["method"] == "Network.requestWillBeSent"
                    and event["params"]["documentURL"].startswith("file:")]
        return [entry["message"] for entry in self.driver.get_log("browser")] + [
            request["request"]["url"] for request in requests
            if request["request"]["url"] not in (request["documentURL"].split("#")[0], "data:,")]
