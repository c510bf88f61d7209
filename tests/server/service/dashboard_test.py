"""The dashboard, as a user meets it in a browser."""

import shlex
import signal
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest
from browser import Page, browsing
from harness import MINE, Daemon, gemm, runner, serving, tiletune, wait_until
from runner import REASON
from selenium.webdriver.common.keys import Keys
from tuned import A, B, C, Tuned

DEVICE_NAME = "<b>bold</b> & <script>document.title='broken'</script>"
ENDLESS = gemm(1, k=1)
ROWS = "#result-table tbody .problem"
CHOSEN_CELL = '.heat [aria-current="true"]'
CANCEL = "#sweep-table button"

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


def sort_by(page: Page, table: str, column: int) -> None:
    page.click(f"{table} th:nth-child({column}) a")


def wait_for_rows(page: Page, selector: str, first: list[str]) -> None:
    wait_until(lambda: page.each(selector)[: len(first)] == first)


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


def test_a_view_survives_a_reload_a_link_and_back(page: Page, stocked: Daemon) -> None:
    def view() -> list[str]:
        page.wait_for("#chosen", "block_m")
        shown = [page.text(part) for part in ("#result-table", "#problem h2", ".heat", "#chosen code")]
        return [page.value("#search"), page.value("#rows"), page.value("#columns"), *shown]

    page.open(stocked.url)
    first = view()
    page.type("#search", "f3")
    page.wait_for("#result-count", "2 problems")
    page.find("#search").send_keys("2 gemm")
    wait_until(lambda: "gemm&" in page.driver.current_url)
    page.click("#result-table tbody tr:last-child a")
    page.wait_for("#problem h2", "-m 100")
    page.choose("#rows", "block_k")
    page.click('.heat [aria-label^="block_k 64, block_n 128"]')
    page.wait_for("#chosen", "v1:16,128,64")
    chosen, link = view(), page.driver.current_url
    assert chosen[:3] == ["f32 gemm", "block_k", "block_n"]

    page.driver.refresh()
    assert view() == chosen
    page.click('nav a[href="#lists"]')
    page.choose("#list-type", "f32")
    page.wait_for("#efficiency", "2 f32 problems")
    page.driver.refresh()
    page.wait_for("#efficiency", "2 f32 problems")
    page.driver.back()
    page.wait_for("#efficiency", "30 f16 problems")
    assert page.value("#list-type") == "f16"
    page.driver.back()
    wait_until(lambda: view() == chosen)
    for _ in ("cell", "axis", "problem", "search"):
        page.driver.back()
    wait_until(lambda: view() == first)

    page.open(link)
    assert view() == chosen
    page.open(f"{stocked.url}/?search=f32")
    page.wait_for("#result-count", "2 problems")
    assert page.value("#search") == "f32"


def test_a_link_to_what_is_not_there_says_so(page: Page, stocked: Daemon) -> None:
    for address, selector, text in (
        (f"results?arch=sm_90&problem={gemm(1)}", "#problem", "no measurement on this device"),
        ("results?sort=speed", "#trouble", "is not measured, problem"),
        ("results?page=9", "#result-count", "past the end of 32 problems"),
        ("sweeps?id=s1", "#sweep", "There is no sweep"),
        ("lists?arch=sm_90", "#efficiency", "Nothing is measured on the device in this link"),
        ("elsewhere", "#result-count", "32 problems"),
    ):
        page.driver.get(f"{stocked.url}/#{address}")
        page.wait_for(selector, text)
    assert page.text("#trouble") == ""


def test_a_perfconfig_is_spelled_as_best_spells_it_and_explained_and_copied(page: Page, tuned: Tuned) -> None:
    tuned.import_winners({gemm(1): "v2:128,64,8,32,16,16,1,1,1"})
    with serving(tuned.path) as daemon:
        best = daemon.get("/v1/best", arch="gfx942", kernels="rocmlir", problem=gemm(1)).json["perfconfig"]
        assert best.startswith("v2:")
        for view in ("lists", "results"):
            page.open(f"{daemon.url}/#{view}")
            page.wait_for(".chosen", best)
            assert "v4:" not in page.text("main")
            assert "nPerBlock=64 columns of a workgroup's output tile" in page.each(".fields li")
        page.click("#chosen button")
        page.wait_for("#toast", "Copied the perfconfig")
        assert page.pasted_into("#search") == best


def test_a_built_in_config_has_its_own_familys_names(page: Page, database: Path) -> None:
    tiletune("sweep", "--db", database, "--device", "cpu", "--evals", "2", "--problem", gemm(8, dtype="f32"))
    with serving(database) as daemon:
        best = daemon.get("/v1/best", arch="cpu", problem=gemm(8, dtype="f32")).json
        page.open(daemon.url)
        page.wait_for("#chosen", best["perfconfig"])
        fields = {"family": 0, **best["config"]}
        assert set(page.each(".fields code")) == {f"{name}={value}" for name, value in fields.items()}
        assert all(meaning.strip() for meaning in page.each(".fields .quiet"))
        assert page.each("#rows", "[...node.options].map((one) => one.text).sort()") == [sorted(fields)]


def test_the_winner_is_marked_and_a_tie_is_explained(page: Page, tuned: Tuned) -> None:
    tuned.sweep({B: 10_010, A: 10_000, C: 20_000}, [1], "--space", "full")
    winner = tuned.best(1).split()[0]
    with serving(tuned.path) as daemon:
        page.open(daemon.url)
        page.wait_for("#leaders", "comes first in the space")
        rows = [row.split()[:2] for row in page.each("#leaders tbody tr")]
        assert rows == [[winner, "winner"], [A if winner == B else B, "tie"], [C, "20.0"]]
        assert sorted(page.each(".heat a")) == ["100", "50", "★100"]
        assert winner in page.text("#chosen")
        page.check_layout("tie")


def test_a_faster_config_that_is_not_the_answer_is_explained(page: Page, tuned: Tuned, shard: Tuned) -> None:
    tuned.sweep({A: 100, B: 200}, [1], "--space", "full", name="first")
    tuned.sweep({A: 300, B: 250}, [1], "--space", "full", "--remeasure", name="first")
    shard.sweep({A: 100, B: 200}, [2], "--space", "full", name="first")
    shard.sweep({A: "wrong", B: 200}, [2], "--space", "full")
    snapshot = shard.path.with_suffix(".snapshot")
    snapshot.write_text(tiletune("export", "--format", "snapshot", "--db", shard.path).stdout)
    tuned.run("import", snapshot)
    with serving(tuned.path) as daemon:
        for m, standing in ((1, "not confirmed"), (2, "not offered")):
            assert tuned.best(m) == f"{B} exact"
            page.driver.get(f"{daemon.url}/#results?search=first+-m+{m}")
            page.wait_for("#problem h2", gemm(m))
            standings = zip(page.each("#leaders a"), page.each("#leaders td .badge"), strict=True)
            assert dict(standings) == {A: standing, B: "winner"}


def test_a_config_that_lost_under_load_is_explained(page: Page, tuned: Tuned) -> None:
    tuned.sweep({A: [500e3, 700e3], B: [530e3, 600e3]}, [1], "--space", "full")
    with serving(tuned.path) as daemon:
        page.driver.get(f"{daemon.url}/#results?search=-m+1")
        page.wait_for("#problem h2", gemm(1))
        standings = zip(page.each("#leaders a"), page.each("#leaders td .badge"), strict=True)
        assert dict(standings) == {A: "lost under load", B: "winner"}


def test_a_clicked_cell_stays_chosen(page: Page, stocked: Daemon) -> None:
    page.open(f"{stocked.url}/#results?search=-m+5")
    page.click('.heat [aria-label^="block_m 64, block_n 16"]')
    page.wait_for("#chosen", "v1:64,16,32")
    page.mouse("mouseMoved", page.centre_of(".heat .winner"), count=0)
    page.run("arguments[0].focus()", page.find(".heat .winner"))
    page.wait_for_refreshes()
    assert page.each(".fields code") == ["block_m=64", "block_n=16", "block_k=32"]
    assert page.each(CHOSEN_CELL, "node.ariaLabel") == ["block_m 64, block_n 16: 57% of the best speed"]


def test_results_come_newest_first_and_can_be_sorted_and_paged(page: Page, stocked: Daemon) -> None:
    page.open(stocked.url)
    wait_for_rows(page, ROWS, [gemm(101, dtype="f32"), gemm(100, dtype="f32")])
    assert "1\N{EN DASH}25 of 32 problems" in page.text("#result-count")
    sort_by(page, "#result-table", 1)
    wait_for_rows(page, ROWS, [gemm(m) for m in range(1, 26)])
    page.click('#result-count [data-key="Next"]')
    wait_for_rows(page, ROWS, [gemm(m) for m in range(26, 31)])
    sort_by(page, "#result-table", 1)
    wait_for_rows(page, ROWS, [gemm(101, dtype="f32"), gemm(100, dtype="f32"), gemm(30)])
    assert page.each('#result-table [aria-sort="descending"]') == ["Problem"]
    with page.on_a_phone():
        page.click("#result-table tbody tr:nth-child(3) a")
        page.wait_for("#problem h2", gemm(30))
        assert page.is_in_sight("#problem h2")


def test_a_problem_as_it_is_shown_is_found_by_the_search_and_taken_by_the_form(
    page: Page, database: Path
) -> None:
    transposed = gemm(5).replace("-transB false", "-transB true")
    with serving(database, "--runner", runner("one")) as daemon:
        daemon.sweep([gemm(5), transposed])
        page.open(f"{daemon.url}/#results?sort=-problem")
        page.wait_for("#problem h2", transposed)
        assert page.each(ROWS) == [transposed, gemm(5)]
        page.click("#problem > .copyable button")
        assert page.pasted_into("#search") == transposed
        page.wait_for("#result-count", "1 problem")
        page.click('nav a[href="#sweeps"]')
        page.pasted_into("#problems")
        page.click("#start")
        page.wait_for("#sweep h2", "done")
        assert page.each("#outcomes .problem") == [transposed]


def test_a_late_reply_is_not_shown_under_another_name(page: Page, stocked: Daemon) -> None:
    page.open(f"{stocked.url}/#lists")
    page.wait_for("#efficiency", "30 f16 problems")
    page.run(HOLD_REPLIES, "dtype=f32")
    page.choose("#list-type", "f32")
    wait_until(lambda: page.run("return window.isHolding"))
    assert page.text("#efficiency") == "Loading…"
    page.choose("#list-type", "f16")
    page.wait_for("#efficiency", "30 f16 problems")
    page.run("""window.seen = [];
        const shown = document.getElementById("efficiency");
        new MutationObserver(() => seen.push(shown.innerText))
          .observe(shown, { subtree: true, childList: true, characterData: true });
        release();""")
    page.wait_for_refreshes()
    assert page.run("return seen") == []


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
