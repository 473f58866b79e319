"""Debian's Chromium, headless, on the status page."""

import contextlib
import json
import os
import shutil
import socket
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from harness import free_port, until

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    # It is to reach nothing but this machine.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost",
]
SELECTED = "[...document.querySelectorAll(arguments[0])]"


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.ignore_local_proxy_environment_variables()
        options.accept_insecure_certs = True  # The tests' own CA.
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.origins, self.requests = set(), []
        self.resize(1280, 900)

    def resize(self, width, height, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": width < 600}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def download(self, words, name, selector="button"):
        """Presses the button, and returns the content of the file that it saves."""
        with tempfile.TemporaryDirectory() as directory:
            os.chmod(directory, 0o777)
            behaviour = {"behavior": "allow", "downloadPath": directory}
            self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
            self.click(words, selector)
            file = Path(directory, name)
            # The browser makes the file empty at first, and then moves the whole download there.
            until(lambda: os.listdir(directory) == [name] and file.stat().st_size > 0)
            return file.read_bytes()

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def open(self, url):
        self.origins.add(origin_of(url))
        self.driver.get(url)

    def go(self, place):
        self.run("location.hash = arguments[0]", place)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        script = f"return {SELECTED}.map(it => it.innerText ?? it.textContent)"
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def attributes(self, selector, name):
        script = f"return {SELECTED}.map(it => it.getAttribute(arguments[1]))"
        return self.run(script, selector, name)

    def sees(self, words, selector="main"):
        """Waits for them, and returns all the text of the element that has them."""
        try:
            return until(lambda: next((text for text in self.texts(selector) if words in text), None))
        except AssertionError:
            raise AssertionError(f"no {words!r} in {selector}: {self.texts('body')}") from None

    def find(self, selector):
        return until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[0]

    def click(self, words, selector="a, button, label"):
        """The first that has these as its label, or its text."""
        script = """return [...document.querySelectorAll(arguments[0])].find(it => it.checkVisibility()
            && [it.getAttribute("aria-label"), it.textContent].includes(arguments[1]))"""

        def succeeds():
            with contextlib.suppress(StaleElementReferenceException):
                if element := self.run(script, selector, words):
                    element.click()
                    return True

        until(succeeds)

    def fill(self, **fields):
        for name, text in fields.items():
            self.find(f"#{name}").clear()
            self.find(f"#{name}").send_keys(text)

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def focused(self):
        return self.run("return document.activeElement.ariaLabel ?? document.activeElement.textContent")

    def asked_for(self):
        """The tab and URL of each request so far."""
        for entry in self.driver.get_log("performance"):
            event = json.loads(entry["message"])
            if event["message"]["method"] == "Network.requestWillBeSent":
                self.requests.append((event["webview"], event["message"]["params"]["request"]["url"]))
        return self.requests

    def leave(self):
        """Returns what went wrong: errors but for refused requests, and requests to any other origin."""
        self.driver.get("about:blank")
        errors = [entry for entry in self.driver.get_log("browser") if entry["source"] != "network"]
        urls = [url for _, url in self.asked_for() if url.startswith(("http", "ws"))]
        strays = [url for url in urls if origin_of(url) not in self.origins]
        for origin in self.origins:
            stored = {"origin": origin, "storageTypes": "all"}
            self.driver.execute_cdp_cmd("Storage.clearDataForOrigin", stored)
        self.origins, self.requests = set(), []
        return errors + strays


def origin_of(url):
    return "{}://{}".format(*urlsplit(url))


def tunnel(grid, machine, port):
    """Into the machine's network, as ssh -L would make it. Returns the port at which it begins."""
    local = free_port()
    grid.write({"far-end": f"#!/bin/sh\nexec {' '.join(machine.enter)} socat - TCP:127.0.0.1:{port}"})
    grid.start("socat", f"TCP-LISTEN:{local},bind=127.0.0.1,fork,backlog=64", "EXEC:./far-end")

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", local)) == 0

    until(listens)
    return local


def link(grid, *arguments, **options):
    return grid.text("web", *arguments, **options).strip()
