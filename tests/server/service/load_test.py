"""A daemon that is asked for more than it can do. scripts/bench/fleet_load.py times it."""

import json
import select
import socket
import urllib.parse
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from harness import MINE, Daemon, gemm, read_reply, serving, tiletune_json, wait_until
from large_database import fill, stored, table_runner, timed_configs

COMPUTATIONS = 'tiletune_costly_reads{kind="computation"}'
MOST_COMPUTATIONS = 10


@pytest.fixture(scope="module")
def large(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Daemon]:
    database = tmp_path_factory.mktemp("large") / "test.db"
    fill(database, 3000, 60)
    with serving(database, "--read-only") as daemon:
        yield daemon


def ask_later(
    daemon: Daemon, stack: ExitStack, path: str, body: object = None, **params: object
) -> socket.socket:
    client = stack.enter_context(daemon.connect())
    data = b"" if body is None else json.dumps(body).encode()
    head = f"{'POST' if data else 'GET'} {path}?{urllib.parse.urlencode(params)} HTTP/1.1"
    client.sendall(f"{head}\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data)
    return client


def answered(clients: list[socket.socket]) -> list[socket.socket]:
    return select.select(clients, [], [], 0)[0]


def children(daemon: Daemon) -> list[str]:
    found: list[str] = []
    for thread in Path(f"/proc/{daemon.process.pid}/task").iterdir():
        with suppress(FileNotFoundError):
            found += (thread / "children").read_text().split()
    return found


def is_exact(daemon: Daemon) -> bool:
    return bool(daemon.get("/v1/best", **MINE, problem=stored(5)).json["match"] == "exact")


def test_covers_are_bounded_and_end_with_their_clients(large: Daemon) -> None:
    with ExitStack() as stack:
        cover = {**MINE, "op": "gemm", "dtype": "f16", "cover": 0.8}
        clients = [ask_later(large, stack, "/v1/quick-tune", **cover) for _ in range(70)]
        wait_until(lambda: len(answered(clients)) == 70 - MOST_COMPUTATIONS and children(large))
        assert {read_reply(client).status for client in answered(clients)} == {503}
        assert large.metric(COMPUTATIONS) == MOST_COMPUTATIONS
        assert is_exact(large)
        assert large.get("/v1/best", **MINE, problem=gemm(5, k=65)).json["match"] == "predicted"
    # Run to their end, these ten would take minutes.
    wait_until(lambda: large.metric(COMPUTATIONS) == 0)
    assert not children(large)
    assert len(large.get("/v1/quick-tune", **MINE, op="gemm", dtype="f16", cover=1).json["perfconfigs"]) == 60


@pytest.mark.parametrize(
    ("path", "params"), [("/v1/report", {}), ("/v1/export", {"format": "debug", "omissions": "true"})]
)
def test_an_abandoned_read_is_not_finished(large: Daemon, path: str, params: dict[str, str]) -> None:
    with ExitStack() as stack:
        # Exports that nobody reads hold both turns.
        blockers = [ask_later(large, stack, "/v1/export", **MINE, format="debug") for _ in range(2)]
        wait_until(lambda: len(answered(blockers)) == 2)
        client = ask_later(large, stack, path, **MINE, **params)
        wait_until(lambda: large.metric(COMPUTATIONS) == 3)
        client.shutdown(socket.SHUT_WR)
        assert "closed its connection" in read_reply(client).json["detail"]
    wait_until(lambda: large.metric(COMPUTATIONS) == 0)


def test_a_running_report_stops_when_its_client_goes(large: Daemon) -> None:
    with ExitStack() as stack:
        client = ask_later(large, stack, "/v1/report", **MINE, folds=10)
        client.shutdown(socket.SHUT_WR)
        assert "closed its connection" in read_reply(client).json["detail"]


def test_an_exact_query_passes_the_queue_of_predictions(large: Daemon) -> None:
    batch = {**MINE, "problems": [gemm(m, k=65) for m in range(1, 600)]}
    with ExitStack() as stack:
        clients = [ask_later(large, stack, "/v1/best", batch) for _ in range(200)]
        assert is_exact(large)
        assert large.get("/healthz").status == 200
        # Had they waited in line, all but those that have a thread would be done.
        assert len(answered(clients)) < 100


def test_pipelined_requests_are_answered_in_order(large: Daemon) -> None:
    problems = [stored(5), gemm(5, k=65), stored(6), stored(7), gemm(6, k=65)] * 20
    targets = [urllib.parse.urlencode({**MINE, "problem": problem}) for problem in problems]
    with large.connect() as client:
        client.sendall("".join(f"GET /v1/best?{target} HTTP/1.1\r\n\r\n" for target in targets).encode())
        client.shutdown(socket.SHUT_WR)
        bodies = [line for line in client.makefile("rb") if line.startswith(b"{")]
    assert bodies == [large.get("/v1/best", **MINE, problem=problem).body for problem in problems]


def test_a_daemon_that_has_followed_a_sweep_answers_as_a_command_does(database: Path) -> None:
    fill(database, 300, 5)
    # The first config is wrong on one new problem, and the second is outside the spaces of large ones.
    table = timed_configs(5)
    table["v1:16,1"] = {"2040": "wrong", "*": 100}
    table["v1:16,2"] = {str(m): 200 for m in range(2000, 2020)}
    questions = [{"problem": gemm(m, k=65)} for m in (7, 2010, 2030)] + [{"op": "gemm", "dtype": "f16"}]
    with serving(database, "--runner", table_runner(table)) as daemon:
        body = {"problems": [gemm(m) for m in range(2000, 2050)], "space": "full"}
        status = "/v1/sweeps/" + daemon.send("POST", "/v1/sweeps", body).json["id"]
        while daemon.get(status).json["state"] in ("queued", "running"):
            # While -m 2030 lies past all swept problems and the spaces narrow, it has no answer.
            assert {daemon.get("/v1/quick-tune", **MINE, **each).status for each in questions} <= {200, 404}
        lists = [daemon.get("/v1/quick-tune", **MINE, **each).json for each in questions]
        for question, reply in zip(questions, lists, strict=True):
            options = [f"--{name}={value}" for name, value in {**MINE, **question}.items()]
            assert reply == tiletune_json("list", "--db", database, *options)
    assert not any("v1:16,1" in reply["perfconfigs"] for reply in lists)
    assert ["v1:16,2" in reply["perfconfigs"] for reply in lists] == [True, True, False, True]


def test_popular_misses_outlast_any_number_of_rare_ones(database: Path) -> None:
    popular = [gemm(m) for m in range(1, 301)]
    with serving(database, "--runner", table_runner(timed_configs(1))) as daemon:
        for turn in range(1, 5):
            rare = [gemm(m, k=64 + turn) for m in range(1, 9001)]
            for problems in (popular, rare):
                assert daemon.send("POST", "/v1/best", {**MINE, "problems": problems}).status == 200
    with serving(database, "--read-only") as daemon:
        misses = daemon.get("/v1/misses", limit=300).json["misses"]
    assert {miss["problem"] for miss in misses} == set(popular)
    # Right after a periodic save, a single request is as rare as the others, and counts only with the next.
    assert {miss["count"] for miss in misses} <= {3, 4}
