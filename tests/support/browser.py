"""Headless Chromium, offline. Playwright holds this thread's event loop, so ingest before opening a page."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def browsing(path):
    """The page of an HTML file. Any console message, error, dialog or request fails the test."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[*_QUIET, "--no-first-run", "--disable-sync"]
        )
        page, events = browser.new_page(offline=True), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda sent: sent.url.startswith(("data:", path.as_uri())) or events.append(sent.url))
        page.goto(path.as_uri())
        yield page
        assert events == []
