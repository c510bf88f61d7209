"""What the dashboard's tests share."""

from collections.abc import Iterator

import pytest
from browser import Page, browsing
from harness import Daemon, gemm, runner, serving, wait_until

DEVICE_NAME = "<b>bold</b> & <script>document.title='broken'</script>"

# Holds back the replies to requests that contain a text, even if the page has given up on them.
HOLD_REPLIES = """
    const [text, fetchNow] = [arguments[0], window.fetch];
    const released = new Promise((resolve) => (window.release = resolve));
    window.fetch = async (path, options) => {
      if (!path.includes(text)) return fetchNow(path, options);
      const reply = await fetchNow(path, { ...options, signal: null });
      window.isHolding = true;
      await released;
      return reply;
    };"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Page]:
    with browsing(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def page(browser: Page) -> Iterator[Page]:
    yield browser
    browser.run("if (location.host) sessionStorage.clear()")
    browser.driver.get("about:blank")
    assert browser.script_errors() == []


@pytest.fixture(scope="module")
def stocked(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Daemon]:
    """It has tuned gemm(1) to gemm(30), and then two f32 problems."""
    database = tmp_path_factory.mktemp("stocked") / "test.db"
    with serving(database, "--runner", runner("one", DEVICE_NAME)) as daemon:
        daemon.sweep([gemm(m) for m in range(1, 31)])
        for m in (100, 101):
            daemon.sweep([gemm(m, dtype="f32")])
        yield daemon


def sort_by(page: Page, table: str, column: int) -> None:
    page.click(f"{table} th:nth-child({column}) a")


def wait_for_rows(page: Page, selector: str, first: list[str]) -> None:
    wait_until(lambda: page.each(selector)[: len(first)] == first)
