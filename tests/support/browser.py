"""Headless Chromium. If FPD_SCREENSHOTS names a directory, take_screenshot writes there."""

import os
import shutil
import time
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from support.polling import TIMEOUT_SECONDS

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage",
         # Only loopback resolves. other.example maps to it, to test a foreign Host header.
         "--host-resolver-rules=MAP other.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.accept_insecure_certs = True
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        super().__init__(options=options, service=Service(shutil.which("chromedriver")))

    def set_viewport(self, width=1280, height=800, color_scheme="light"):
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": color_scheme}]})

    def evaluate(self, expression):
        return self.execute_script(f"return {expression}")

    @property
    def text(self):
        return self.evaluate("document.body.innerText")

    def wait_until(self, condition):
        """`condition` is a predicate, or a string that the page's text must contain."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (condition() if callable(condition) else condition in self.text):
            assert time.monotonic() < deadline, (
                f"timed out on {condition!r}; the page has:\n{self.text}\n{self.read_errors()}")
            time.sleep(0.02)

    def click_link(self, text):
        self.wait_until(text)
        self.find_element("link text", text).click()

    def get_series(self, chart_title, series_label):
        """Returns the points that a chart has drawn, as {x: y}."""
        return dict(self.execute_script("""
            const canvas = [...document.querySelectorAll("canvas")].find(
                (element) => element.ariaLabel === arguments[0]);
            const datasets = canvas ? Chart.getChart(canvas).data.datasets : [];
            return (datasets.find((dataset) => dataset.label === arguments[1])?.data ?? [])
                .filter(({y}) => !isNaN(y)).map(({x, y}) => [x, y]);""", chart_title, series_label))

    def read_errors(self):
        """Returns script errors and Content Security Policy violations since the last call."""
        return [entry["message"] for entry in self.get_log("browser")
                if entry["source"] != "network"]

    def take_screenshot(self, name):
        if directory := os.environ.get("FPD_SCREENSHOTS"):
            self.save_screenshot(str(Path(directory, f"{name}.png")))
