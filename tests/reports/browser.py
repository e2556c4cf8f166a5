"""Headless Chromium, on a file."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.sandbox import program

_OFFLINE = ["--disable-background-networking", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]


@contextmanager
def chromium():
    path = program("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_OFFLINE) as browser,
    ):
        yield browser


@contextmanager
def visit(browser, file, width=1280, height=900, scheme="light", **options):
    """The page once it is drawn. Any request, error or complaint in the console fails the visit."""
    size, trouble = {"width": width, "height": height}, []
    with browser.new_context(viewport=size, color_scheme=scheme, offline=True, **options) as context:
        page = context.new_page()
        page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on(
            "console", lambda message: message.type in ("error", "warning") and trouble.append(message.text)
        )
        page.goto(file.as_uri())
        assert trouble == []
        page.wait_for_selector("body[data-drawn]")
        yield page
        assert trouble == []


def choose(page, label):
    page.locator("#ranges").get_by_role("button", name=label).click()
    page.wait_for_selector(f'body[data-drawn="{label}"]')
