"""Opens a page in Chromium, with no network."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def opened(path):
    """Fails on any script error, dialog or request for another file."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    mishaps = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(offline=True, viewport={"width": 1400, "height": 5000})
        page.on("pageerror", lambda error: mishaps.append(error))
        page.on("dialog", lambda dialog: mishaps.append(dialog) or dialog.dismiss())
        page.on("request", lambda r: r.url == path.as_uri() or mishaps.append(r.url))
        page.goto(path.as_uri())
        yield page
    assert not mishaps


def plotted(page, section):
    """Each chart's caption, with its traces and layout, once it is drawn."""
    page.wait_for_function(
        f"[...document.querySelectorAll('#{section} .chart')].every(c => c.data)"
    )
    script = "all => all.map(f => [f.firstChild.textContent, f.lastChild.data, f.lastChild.layout])"
    charts = page.eval_on_selector_all(f"#{section} figure", script)
    return {caption: (traces, layout) for caption, traces, layout in charts}
