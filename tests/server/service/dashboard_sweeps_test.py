"""The dashboard in a browser: starting and following sweeps, misses, the token and the daemon's state."""

import shlex
import signal
import socket
from pathlib import Path

import pytest
from browser import Page
from dashboard import DEVICE_NAME, HOLD_REPLIES, sort_by, wait_for_rows
from harness import MINE, Daemon, gemm, runner, serving, tiletune, wait_until
from runner import REASON
from selenium.webdriver.common.keys import Keys
from tuned import A, Tuned

pytest_plugins = ["dashboard"]

ENDLESS = gemm(1, k=1)
CANCEL = "#sweep-table button"


@pytest.fixture
def token_file(tmp_path: Path) -> Path:
    (tmp_path / "token").write_text("secret\n")
    return tmp_path / "token"


def start_sweep(page: Page, lines: str) -> None:
    page.type("#problems", lines, Keys.TAB, "f", Keys.TAB, Keys.ENTER)


def states(daemon: Daemon) -> list[str]:
    return [sweep["state"] for sweep in daemon.get("/v1/sweeps").json["sweeps"]]


def queue(daemon: Daemon, *problems: str) -> None:
    assert daemon.send("POST", "/v1/sweeps", {"problems": problems, "space": "full"}).status == 202


def test_from_starting_a_sweep_to_reading_its_heat_map_by_keyboard(page: Page, database: Path) -> None:
    with serving(database, "--runner", runner("one", DEVICE_NAME)) as daemon:
        page.open(daemon.url)
        page.wait_for("#result-table", "Nothing is measured yet")
        page.press('nav a[href="#sweeps"]')
        page.wait_for("#devices", DEVICE_NAME)
        start_sweep(page, f"{gemm(5)}\n{gemm(6)}")
        page.wait_for("#outcomes tbody tr:last-child", "tuned")
        page.press("#outcomes a")
        page.wait_for("#problem h2", gemm(5))
        assert page.each(".heat .winner", "node.ariaLabel") == ["block_m 32, block_n 32: the winner"]
        assert page.text(".heat tbody tr").split()[:3] == ["16", "59", "71"]
        assert REASON in page.text("#failures")
        assert DEVICE_NAME in page.text("#result-table")
        page.press("#result-table tbody a")
        assert page.run("return document.activeElement.id") == "problem"
        page.check_layout("results")
        page.press('nav a[href="#lists"]')
        page.wait_for("#efficiency tbody tr:last-child", "100.0%")
        page.check_layout("lists")

        assert page.driver.title == "Lists · tiletune"
        assert page.run("return document.querySelector('main img, main script, td b')") is None
        fetched = page.run("return performance.getEntriesByType('resource').map((one) => one.name)")
        assert fetched
        assert [url for url in fetched if not url.startswith(daemon.url)] == []


def test_a_stopped_or_hung_daemon_is_in_sight_until_it_is_back(page: Page, database: Path) -> None:
    def expect_down() -> None:
        page.wait_for("#trouble", "The daemon does not answer")
        assert "running" not in page.text("main")
        assert "unknown" in page.text("#sweep-table")

    def expect_back() -> None:
        page.wait_for("#sweep-table", "running")
        assert (page.text("#connection"), page.text("#trouble, #alert")) == ("Connected", "")

    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    with serving(database, "--runner", runner("one"), listen=address) as daemon:
        queue(daemon, ENDLESS)
        page.open(f"{daemon.url}/#sweeps")
        page.wait_for("#sweep-table", "running")
        daemon.process.send_signal(signal.SIGSTOP)
        expect_down()
        daemon.process.send_signal(signal.SIGCONT)
        expect_back()
    expect_down()
    page.click(CANCEL)
    page.wait_for("#alert", "Could not cancel")
    page.check_layout("down")
    with page.on_a_phone():
        page.run("scrollTo(0, document.body.scrollHeight)")
        assert page.run("return scrollY") > 0
        assert page.is_in_sight("#trouble")
    with serving(database, "--runner", runner("one"), listen=address):
        expect_back()


def test_a_wrong_token_is_called_wrong_and_the_right_one_does_what_was_asked(
    page: Page, database: Path, token_file: Path
) -> None:
    with serving(database, "--runner", runner("one"), "--token-file", token_file) as daemon:
        page.open(f"{daemon.url}/#sweeps")
        start_sweep(page, gemm(4))
        page.click("#token-cancel")
        page.wait_until_gone("#token-form")
        start_sweep(page, ENDLESS)
        page.wait_for("#token-form", "to start the sweep")
        assert page.text("#token-error") == ""
        page.type("#token", "guess", Keys.ENTER)
        page.wait_for("#token-error", "That is not the daemon's token.")
        page.type("#token", "\N{LEFT DOUBLE QUOTATION MARK}secret", Keys.ENTER)
        page.wait_for("#token-error", "(U+201C)")
        page.check_layout("token")
        page.type("#token", " secret ", Keys.ENTER)
        page.wait_for("#sweep-table", "running")
        page.driver.refresh()
        page.click(CANCEL)
        page.wait_for("#sweep-table", "cancelled")
        assert states(daemon) == ["cancelled"]
        assert page.text("#token-form, #alert, #trouble") == ""


def test_a_sweep_shows_what_became_of_each_problem(page: Page, tuned: Tuned) -> None:
    table = {A: {"1": 100, "4": "failed", "5": 100}}
    with serving(tuned.path, "--runner", tuned.runner(table)) as daemon:
        daemon.sweep([gemm(5)])
        page.open(f"{daemon.url}/#sweeps")
        start_sweep(page, "\n".join(gemm(m) for m in (1, 2, 3, 4, 5)))
        page.wait_for("#sweep-table", "1 tuned, 1 already stored, 2 declined, 1 failed")
        page.wait_for("#sweep h2", "failed")
        assert dict(zip(page.each("#outcomes .problem"), page.each("#outcomes .badge"), strict=True)) == {
            gemm(1): "tuned",
            gemm(2): "declined",
            gemm(3): "declined",
            gemm(4): "failed",
            gemm(5): "already stored",
        }
        assert sorted(page.each("#outcomes a")) == [gemm(1), gemm(4), gemm(5)]
        page.check_layout("sweeps")
        page.click('#sweep [data-key="failed"]')
        wait_until(lambda: page.each("#outcomes .problem") == [gemm(4)])
        page.click("#outcomes a")
        page.wait_for("#failures", "scripted")
        assert "no winner" in page.text("#problem")


def test_an_error_names_the_line_that_was_typed(page: Page, stocked: Daemon) -> None:
    bad = gemm(2).replace("-m 2", "-m many")
    page.open(f"{stocked.url}/#sweeps")
    start_sweep(page, f"# decode\n\n{gemm(1)}\n{bad}\n{gemm(3)}")
    page.wait_for("#alert", f"line 4, \N{LEFT DOUBLE QUOTATION MARK}{bad}")
    assert "problems[" not in page.text("#alert")
    assert page.each("#problems", "node.value.slice(node.selectionStart, node.selectionEnd)") == [bad]
    page.wait_for_refreshes()
    assert page.is_in_sight("#alert")


def test_cancel_is_not_lost_when_the_table_changes_during_the_click(page: Page, database: Path) -> None:
    with serving(database, "--runner", runner("one")) as daemon:
        queue(daemon, ENDLESS)
        page.open(f"{daemon.url}/#sweeps")
        page.wait_for("#sweep-table", "running")
        place = page.centre_of(CANCEL)
        page.mouse("mousePressed", place)
        queue(daemon, gemm(2, k=1))
        page.wait_for_refreshes()
        page.mouse("mouseReleased", place)
        page.wait_for("#sweep-table", "cancelled")
        assert [state == "cancelled" for state in states(daemon)] == [False, True]

        focused = page.find(CANCEL)
        page.run("arguments[0].focus()", focused)
        queue(daemon, gemm(3, k=1))
        wait_until(lambda: len(page.each(CANCEL)) == 2)
        assert page.driver.switch_to.active_element == focused


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_double_click_starts_one_sweep(page: Page, database: Path, is_slow: bool) -> None:
    with serving(database, "--runner", runner("one")) as daemon:
        page.open(f"{daemon.url}/#sweeps")
        page.type("#problems", gemm(1))
        place = page.centre_of("#start")
        if is_slow:
            page.run(HOLD_REPLIES, "v1/sweeps")
        for count in (1, 1 if is_slow else 2):
            page.mouse("mousePressed", place, count)
            page.mouse("mouseReleased", place, count)
            wait_until(lambda: states(daemon))
        page.run("window.release?.()")
        page.wait_for("#sweep h2", "done")
        assert states(daemon) == ["done"]


def test_misses_refresh_and_can_be_sorted_paged_and_tuned(page: Page, database: Path) -> None:
    rows = "#miss-table .problem"
    with serving(database, "--runner", runner("one")) as daemon:
        daemon.sweep([gemm(99)])
        page.open(f"{daemon.url}/#misses")
        page.wait_for("#miss-table", "No query is waiting")
        assert page.each("#tune") == []
        daemon.send("POST", "/v1/best", {**MINE, "problems": [gemm(m) for m in (*range(1, 27), 7, 7)]})
        daemon.send("POST", "/v1/best", {"arch": "sm_90", "problems": [gemm(50), gemm(50)]})
        wait_for_rows(page, rows, [gemm(7), gemm(50)])
        assert "no device here" in page.text("#miss-table tbody tr:nth-child(2)")
        page.check_layout("misses")
        sort_by(page, "#miss-table", 2)
        wait_for_rows(page, rows, [gemm(1), gemm(2)])
        page.click('#miss-count [data-key="Last"]')
        wait_for_rows(page, rows, [gemm(26), gemm(50)])

        page.click("#miss-table button")
        page.wait_for("#outcomes", "tuned")
        assert page.each("#outcomes .problem") == [gemm(26)]
        page.driver.back()
        page.wait_for("#miss-count", "of 26 misses")
        page.click("#tune")
        page.wait_for("#sweep", "20 tuned")
        assert daemon.get("/v1/best", **MINE, problem=gemm(7)).json["match"] == "exact"
        page.click('nav a[href="#misses"]')
        page.wait_for("#miss-count", "6 misses")
        page.type("#miss-search", "sm_90")
        wait_until(lambda: page.each(rows) == [gemm(50)])


def test_the_suggested_command_tunes_the_misses_of_a_daemon_without_the_device(
    page: Page, database: Path
) -> None:
    with serving(database, "--device", "none") as daemon:
        daemon.get("/v1/best", **MINE, problem=gemm(7))
        page.open(f"{daemon.url}/#misses")
        page.wait_for("#miss-table", "no device here")
        assert page.each("#tune") == []
        program, *words = shlex.split(page.text("#miss-tuning .copyable code"))
        assert program == "tiletune"
        tiletune(*words, "--runner", runner("one"))
        page.wait_for("#miss-table", "No query is waiting")
        assert daemon.get("/v1/best", **MINE, problem=gemm(7)).json["match"] == "exact"
        page.click('nav a[href="#sweeps"]')
        page.wait_for("#devices", "no device of its own")
        start_sweep(page, gemm(8))
        page.wait_for("#alert", "--here")
        page.check_layout("no-device")


def test_a_private_daemon_is_shown_once_its_token_is_given(
    page: Page, tuned: Tuned, token_file: Path
) -> None:
    tuned.sweep({A: 100}, [1])
    with serving(tuned.path, "--token-file", token_file, "--private") as daemon:
        page.open(daemon.url)
        page.wait_for("#token-form", "to see its data")
        page.type("#token", "guess", Keys.ENTER)
        page.wait_for("#token-error", "That is not the daemon's token.")
        page.type("#token", "secret", Keys.ENTER)
        page.wait_for("#chosen", A)
        page.driver.refresh()
        page.wait_for("#chosen", A)
        assert page.text("#token-form") == ""

        token_file.write_text("another\n")
        page.click('nav a[href="#lists"]')
        page.wait_for("#token-error", "That is not the daemon's token.")
        page.type("#token", "another", Keys.ENTER)
        page.wait_for("#efficiency", A)
