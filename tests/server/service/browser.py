"""Drives the dashboard in headless Chromium. Set TILETUNE_SCREENSHOTS to a folder to keep pictures."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from harness import wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys

BROWSER_FLAGS = """headless disable-gpu disable-quic no-first-run disable-background-networking
    disable-component-update disable-sync window-size=1400,1000"""
PHONE = {"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": False}


@dataclass
class Page:
    driver: Any

    def open(self, url: str) -> None:
        """As a link from elsewhere would."""
        self.driver.get("about:blank")
        self.driver.get(url)

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def each(self, selector: str, expression: str = "node.innerText") -> list[Any]:
        """The expression's value for each visible node."""
        visible = "[...document.querySelectorAll(arguments[0])].filter((node) => node.checkVisibility())"
        return list(self.run(f"return {visible}.map((node) => {expression})", selector))

    def text(self, selector: str) -> str:
        return "\n".join(self.each(selector))

    def value(self, selector: str) -> str:
        return str(self.find(selector).get_property("value"))

    def find(self, selector: str) -> Any:
        if found := self.each(selector, "node"):
            return found[0]
        wait_until(lambda: self.each(selector))
        return self.find(selector)

    def wait_for(self, selector: str, text: str) -> None:
        try:
            wait_until(lambda: text in self.text(selector))
        except AssertionError:
            pytest.fail(f"{selector} never had {text!r}. The page has:\n{self.text('body')}")

    def wait_until_gone(self, selector: str) -> None:
        wait_until(lambda: not self.each(selector))

    def click(self, selector: str) -> None:
        node = self.find(selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", node)
        node.click()

    def press(self, selector: str) -> None:
        self.find(selector).send_keys(Keys.ENTER)

    def type(self, selector: str, text: str, *then: str) -> None:
        """Replaces the field's text all at once, since a key takes milliseconds."""
        self.find(selector).send_keys(Keys.CONTROL, "a")
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})
        if then:
            self.find(selector).send_keys(*then)

    def choose(self, selector: str, text: str) -> None:
        options = "[...node.options].map((one) => one.text)"
        wait_until(lambda: any(text in texts for texts in self.each(selector, options)))
        self.find(selector).find_element("xpath", f"option[.='{text}']").click()

    def pasted_into(self, selector: str) -> str:
        self.find(selector).send_keys(Keys.CONTROL, "av")
        return self.value(selector)

    def mouse(self, kind: str, at: list[float], count: int = 1) -> None:
        event = {"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": count}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def centre_of(self, selector: str) -> list[float]:
        box = self.run("return arguments[0].getBoundingClientRect()", self.find(selector))
        return [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]

    def is_in_sight(self, selector: str) -> bool:
        script = "return arguments[0].contains(document.elementFromPoint(...arguments[1]))"
        return bool(self.run(script, self.find(selector), self.centre_of(selector)))

    def wait_for_refreshes(self, count: int = 2) -> None:
        """Each begins with a look at the daemon's health."""
        self.run("performance.clearResourceTimings()")
        script = "return performance.getEntriesByName(new URL('healthz', location).href).length"
        wait_until(lambda: self.run(script) >= count)

    @contextmanager
    def on_a_phone(self) -> Iterator[None]:
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def check_layout(self, name: str) -> None:
        """Only a table may scroll sideways, never the page."""
        self.keep_picture(name)
        with self.on_a_phone():
            self.keep_picture(f"{name}-narrow")
            assert self.run("return document.documentElement.scrollWidth") <= PHONE["width"]

    def keep_picture(self, name: str) -> None:
        if folder := os.environ.get("TILETUNE_SCREENSHOTS"):
            for scheme in ("dark", "light"):
                features = [{"name": "prefers-color-scheme", "value": scheme}]
                self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
                self.driver.save_screenshot(f"{folder}/{name}-{scheme}.png")

    def script_errors(self) -> list[str]:
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]


@contextmanager
def browsing(profile: Path) -> Iterator[Page]:
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in [*BROWSER_FLAGS.split(), f"user-data-dir={profile}"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(service=Service(driver), options=options) as started:
        yield Page(started)
