"""Who may read and write."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Daemon, gemm, is_sanitized, runner, serving, tiletune

TOKEN = "a-token-for-this-test"
OPERATIONS = [
    (method.upper(), path.replace("{id}", "s1"), "security" in operation)
    for path, operations in json.loads((ROOT / "schemas/openapi.json").read_text())["paths"].items()
    for method, operation in operations.items()
]


@pytest.fixture
def token_file(tmp_path: Path) -> Path:
    (tmp_path / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    return tmp_path / "token"


def test_every_write_needs_the_token_and_no_read_does(database: Path, token_file: Path) -> None:
    with serving(
        database, "--token-file", token_file, "--runner", runner("one"), "--log-level", "debug"
    ) as daemon:
        for method, path, writes in OPERATIONS:
            for guess in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN * 2}", f"Basic {TOKEN}"):
                assert (daemon.send(method, path, {}, {"Authorization": guess}).status == 401) == writes, path
            assert daemon.send(method, path, {}, {"Authorization": f"Bearer {TOKEN}"}).status not in (
                401,
                403,
            )
        sweep = ("sweep", "--server", daemon.url, "--evals", "2", "--problem", gemm(1))
        assert "--token-file" in tiletune(*sweep, status=1).stderr
        tiletune(*sweep, "--token-file", token_file)
    assert TOKEN[:-1] not in daemon.log.read_text()


def test_a_private_daemon_shows_no_data_without_the_token(database: Path, token_file: Path) -> None:
    static = {"/", "/web/{file}", "/json/{file}", "/openapi.json", "/healthz"}
    with serving(database, "--token-file", token_file, "--private", "--device", "none") as daemon:
        for method, path, _ in OPERATIONS:
            for guess in ("", f"Bearer {TOKEN[:-1]}"):
                refused = daemon.send(method, path, {}, {"Authorization": guess}).status == 401
                assert refused == (path not in static), path
            assert daemon.send(method, path, {}, {"Authorization": f"Bearer {TOKEN}"}).status != 401
        assert daemon.get("/web/main.js").status == daemon.get("/healthz").status == 200
        best = ("best", "--server", daemon.url, "--arch", "cpu", "--problem", gemm(1))
        assert "--token-file" in tiletune(*best, status=1).stderr
        tiletune(*best, "--token-file", token_file)


@pytest.mark.skipif(is_sanitized(), reason="Python cannot load a sanitizer's library")
def test_the_library_gives_a_private_daemon_the_token(database: Path, token_file: Path) -> None:
    tiletune("sweep", "--db", database, "--runner", runner("one"), "--evals", "2", "--problem", gemm(1))
    script = f"import tiletune; print(tiletune.best({gemm(1)!r}, 'gfx942', kernels='mine').match)"

    def ask(daemon: Daemon, token: Path | str) -> subprocess.CompletedProcess[str]:
        environment = {
            "PYTHONPATH": str(ROOT / "client/python"),
            "TILETUNE_LIBRARY": str(BUILD / "libtiletune.so"),
            "TILETUNE_SERVER": daemon.url,
            "TILETUNE_TOKEN_FILE": str(token),
        }
        return subprocess.run(
            [sys.executable, "-Bc", script], env=environment, capture_output=True, text=True
        )

    with serving(database, "--token-file", token_file, "--private", "--read-only") as daemon:
        assert ask(daemon, token_file).stdout == "exact\n"
        assert "TILETUNE_TOKEN_FILE" in ask(daemon, "").stderr
        assert "cannot read the token file" in ask(daemon, "absent").stderr
    with serving(database, "--read-only") as daemon:
        assert ask(daemon, "absent").stdout == "exact\n"


def test_the_token_file_can_be_replaced(database: Path, token_file: Path, tmp_path: Path) -> None:
    with serving(database, "--token-file", token_file, "--private", "--device", "none") as daemon:

        def accepted() -> list[str]:
            tokens = (TOKEN, "second", "third", "")
            replies = (
                daemon.send("GET", "/v1/builds", None, {"Authorization": f"Bearer {t}"}) for t in tokens
            )
            return [token for token, reply in zip(tokens, replies, strict=True) if reply.status == 200]

        assert accepted() == [TOKEN]
        token_file.write_text("second\n")
        assert accepted() == ["second"]
        token_file.write_text("")
        assert accepted() == ["second"]
        token_file.unlink()
        assert accepted() == ["second"]
        # Kubernetes replaces a secret through a symbolic link.
        (tmp_path / "next").write_text("third")
        token_file.symlink_to("next")
        assert accepted() == ["third"]
    assert daemon.log.read_text().count("the last token stays in force") == 1
    assert "third" not in daemon.log.read_text()


def test_a_token_from_a_pipe_is_read_once(database: Path, tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[TOKEN], daemon=True).start()
    with serving(database, "--token-file", tmp_path / "pipe", "--device", "none") as daemon:
        assert daemon.send("DELETE", "/v1/pin", None, {"Authorization": f"Bearer {TOKEN}"}).status == 200


def test_a_long_upload_without_the_token_learns_why(database: Path, token_file: Path, tmp_path: Path) -> None:
    (tmp_path / "long.tsv").write_bytes(b"# a comment\n" * 2_000_000)
    with serving(database, "--token-file", token_file, "--runner", runner("one")) as daemon:
        assert (
            "--token-file"
            in tiletune("import", tmp_path / "long.tsv", "--server", daemon.url, status=1).stderr
        )


def test_a_read_only_daemon_changes_nothing(database: Path) -> None:
    tiletune("sweep", "--db", database, "--runner", runner("one"), "--evals", "2", "--problem", gemm(1))
    before = database.read_bytes()
    with serving(database, "--read-only") as daemon:
        for method, path, writes in OPERATIONS:
            assert (daemon.send(method, path, {}).status == 403) == writes, path
        assert daemon.get("/v1/best", arch="cpu", problem=gemm(2)).status == 200
    assert database.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--listen", "0.0.0.0:0"), "--token-file or --read-only"),
        (("--listen", "127.0.0.1:0", "--allow-host", "tune.example"), "--token-file or --read-only"),
        (("--listen", "127.0.0.1:0", "--token-file", "/dev/null"), "one line"),
        (("--listen", "127.0.0.1:0", "--private"), "--private needs --token-file"),
        (("--listen", "127.0.0.1:70000"), "HOST:PORT"),
        (("--listen", "7433"), "HOST:PORT"),
    ],
)
def test_an_unsafe_or_malformed_start_is_refused(
    database: Path, options: tuple[str, ...], cause: str
) -> None:
    assert cause in tiletune("serve", "--db", database, *options, status=2).stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_origins_can_neither_read_nor_write(daemon: Daemon, headers: dict[str, str]) -> None:
    assert daemon.send("GET", "/v1/winners", None, headers).status == 403
    assert daemon.send("POST", "/v1/sweeps", {"problems": [gemm(4)]}, headers).status == 403
    assert daemon.send("GET", "/v1/winners", None, {"Origin": daemon.url}).status == 200


def test_a_proxys_name_can_be_allowed(database: Path, token_file: Path) -> None:
    with serving(database, "--allow-host", "tune.example", "--token-file", token_file) as daemon:
        assert (
            daemon.send(
                "GET", "/healthz", None, {"Host": "tune.example", "Origin": "https://tune.example"}
            ).status
            == 200
        )
        assert daemon.send("GET", "/healthz", None, {"Host": "other.example"}).status == 403
