"""The dashboard in a browser: reading results and lists."""

from pathlib import Path

from browser import Page
from dashboard import HOLD_REPLIES, sort_by, wait_for_rows
from harness import Daemon, gemm, runner, serving, tiletune, wait_until
from named import sweep
from tuned import A, B, C, Tuned

pytest_plugins = ["dashboard"]

ROWS = "#result-table tbody .problem"
CHOSEN_CELL = '.heat [aria-current="true"]'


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
    elsewhere = Tuned(tuned.path.with_name("elsewhere.db"))
    elsewhere.sweep({A: 300, B: 250}, [1], "--space", "full", name="first")
    tuned.merge(elsewhere)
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
        assert page.each("#leaders tbody tr")[1].split()[4:9] == ["500", "µs", "700", "µs", "+16.7%"]
        assert sorted(page.each(".heat a")) == ["86", "★100"]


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


def test_a_list_shows_its_measured_share_and_how_to_raise_it(page: Page, tuned: Tuned) -> None:
    table = {A: 200, B: 100}
    tuned.sweep(table, [1, 2, 3], "--space=full")
    tuned.sweep(table, [4], "--space=full", "--evals=1", dtype="bf16")
    with serving(tuned.path) as daemon:
        page.open(f"{daemon.url}/#lists?dtype=f16")
        page.wait_for("#efficiency", "4 f16 problems, counting any in bf16")
        assert page.each("#efficiency tbody tr:first-child td") == ["1", B, "31.6%", "0.0%", "75.0%"]
        assert "sweep --space quick" in page.text("#efficiency")
        assert len(page.each("#efficiency .chart .measured circle", "node.tagName")) == 2
        tuned.sweep(table, [4], "--space=quick", dtype="bf16")
        page.driver.refresh()
        page.wait_for("#efficiency tbody tr:first-child td:last-child", "100.0%")
        assert "sweep --space quick" not in page.text("#efficiency")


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


def test_a_named_problem_shows_every_kind_of_value_and_only_stated_rates(page: Page, database: Path) -> None:
    unrated = sweep(database, ["-op scan -n 4096"], "listed")["id"]
    with serving(database, "--device", "none") as daemon:
        page.open(daemon.url)
        page.wait_for("#chosen", "acc2=tl.float32")
        assert "use_tma=true" in page.text("#chosen")
        assert "/s" not in page.text("#problem") + page.text("#result-table")
        page.choose("#rows", "acc2")
        page.wait_for(".heat", "tl.float16")
        page.click('nav a[href="#lists"]')
        page.wait_for("#efficiency", "scale=0.5")

        page.open(f"{daemon.url}#sweeps?id={unrated}")
        page.wait_for("#outcomes", "scan")
        assert "/s" not in page.text("#outcomes")

        rated = sweep(database, ["-op scan -n 4096"], "listed", "one", "--work")["id"]
        page.open(daemon.url)
        page.wait_for("#chosen", "4.00 TFLOP/s, 500 GB/s")
        rates = {"TFLOP/s", "4.00", "GB/s", "500"}
        assert rates <= set(page.text("#result-table").split())
        page.open(f"{daemon.url}#sweeps?id={rated}")
        page.wait_for("#outcomes", "GB/s")
        assert rates <= set(page.text("#outcomes").split())
