"""Opens a page in Chromium at a laptop's size, with no network."""

import json
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


_running = []


@contextmanager
def _browser():
    """Playwright cannot start twice, so pages that are open together share it."""
    if _running:
        yield _running[0]
        return
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        _running.append(playwright.chromium.launch(executable_path=chromium, args=QUIET))
        try:
            yield _running[0]
        finally:
            _running.clear()


@contextmanager
def opened(path):
    """Fails on any script error, dialog or request for another file."""
    mishaps, own = [], (path.as_uri(), "blob:")
    screen = {"width": 1366, "height": 768}
    with _browser() as browser, browser.new_page(offline=True, viewport=screen) as page:
        page.on("pageerror", lambda error: mishaps.append(error))
        page.on("dialog", lambda dialog: mishaps.append(dialog) or dialog.dismiss())
        page.on("request", lambda r: r.url.startswith(own) or mishaps.append(r.url))
        page.goto(path.as_uri())
        yield page
    assert not mishaps


def plotted(page, section):
    """Each chart's title, with its traces and layout. A later chart of one title gets a number."""
    script = """all => all.map(figure => {
        const area = figure.firstChild;
        area.draw();
        return JSON.stringify([figure.ariaLabel, area.data, area.layout]);
    })"""
    charts = {}
    for title, *chart in map(json.loads, page.eval_on_selector_all(f"#{section} figure", script)):
        charts[f"{title} {len(charts)}" if title in charts else title] = chart
    return charts


def saved(page, button):
    with page.expect_download() as download:
        page.locator(button).first.click()
    return download.value.path().read_text(encoding="utf-8")
