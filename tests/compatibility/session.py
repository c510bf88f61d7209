"""Puts questions to a build of tiletune, from outside. Recording and replay share this.

A question is a JSON object. Its `kind` names an `ask_*` method of Session, which takes the other keys as
arguments, except for `mask`: the keys whose values vary by run or machine, or are prose. Recordings depend on
these methods, so add arguments, and do not change what the existing ones mean.
"""

import gzip
import http.client
import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.parse
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from comparison import digest, masked

HERE = Path(__file__).resolve().parent
RELEASES = HERE / "releases"
PYTHON_PACKAGE = HERE.parents[1] / "client/python"
PATIENCE_SECONDS = 300
UNKNOWN_FLAG = "--no-such-flag"

Json = dict[str, Any]


def read_recording(path: Path) -> list[Json]:
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def write_recording(path: Path, steps: list[Json]) -> None:
    """One step a line, so that zdiff shows what changed."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress("".join(json.dumps(step) + "\n" for step in steps).encode(), mtime=0))


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def mocked_torch_modules() -> str:
    """A program that mocks PyTorch must also mock the submodules that today's package imports."""
    source = "".join(path.read_text() for path in (PYTHON_PACKAGE / "tiletune").rglob("*.py"))
    names = sorted(set(re.findall(r"^(?:from|import) (torch\.[\w.]+)", source, re.MULTILINE)))
    return (
        f"import sys, unittest.mock\nsys.modules.update(dict.fromkeys({names}, unittest.mock.MagicMock()))\n"
    )


class Session:
    """A scratch folder in which commands run, and at most one daemon."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program.resolve()
        self.folder = folder
        self.daemon: subprocess.Popen[str] | None = None
        self.variables = {
            "runner": shlex.join([sys.executable, "runner.py"]),
            "python": sys.executable,
            "build": str(self.program.parent),
            "package": str(PYTHON_PACKAGE),
        }
        # The user's own database, daemon and cache stay out of it.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("TILETUNE", "XDG_")) or name == "TILETUNE_CLANG"
        } | {"HOME": str(folder), "TILETUNE_LOCK_DIR": str(folder), "TZ": "UTC"}

    def ask(self, question: Json) -> Any:
        arguments = {key: value for key, value in question.items() if key not in ("kind", "mask")}
        return masked(getattr(self, "ask_" + question["kind"])(**arguments), question.get("mask", ()))

    def filled(self, text: str) -> str:
        return re.sub(r"\$(\w+)", lambda found: self.variables.get(found[1], found[0]), text)

    def run(
        self, command: Sequence[str | Path], stdin: str = "", env: Json | None = None
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.filled(word) if isinstance(word, str) else word for word in command],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=self.environment | {name: self.filled(value) for name, value in (env or {}).items()},
            timeout=PATIENCE_SECONDS,
        )

    def ask_command(
        self,
        words: list[str],
        stdin: str = "",
        env: Json | None = None,
        output: str = "text",
        scrub: Sequence[Sequence[str]] = (),
    ) -> Json:
        """`scrub` holds pairs of a pattern and its replacement."""
        done = self.run([self.program, *words], stdin, env)
        text = done.stdout
        for pattern, replacement in scrub:
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
        if output == "ignored":
            return {"status": done.returncode}
        if output == "json lines":
            return {"status": done.returncode, "stdout": [parsed(line) for line in text.splitlines()]}
        return {"status": done.returncode, "stdout": parsed(text) if output == "json" else text}

    def ask_flags(self, words: list[str]) -> Json:
        """An unknown flag stops the command before it acts, and the error names every word it refused."""
        done = self.run([self.program, *words, UNKNOWN_FLAG])
        named = set(re.findall(r"[\w-]+", done.stderr))
        refused = [word for word in [*words[1:], UNKNOWN_FLAG] if word in named]
        return {"status": done.returncode, "refused": refused}

    def ask_worker(self, asks: list[Json]) -> Json:
        lines = "".join(json.dumps(ask) + "\n" for ask in asks)
        answer = self.ask_command(["worker", "--device", "cpu"], lines, output="json lines")
        for reply in answer["stdout"]:
            if "perfconfigs" in reply:
                reply["perfconfigs"] = digest(reply["perfconfigs"])
            if "build" in reply:
                for described in (reply, *reply.get("ops", {}).values()):
                    described["revision"] = described["build"].partition("+")[0]
        return answer

    def ask_python(self, code: str, env: Json | None = None, torch: bool = False) -> Any:
        """Runs a program that uses the package and prints JSON."""
        # Linked programs load the library by this name.
        library = self.program.with_name("libtiletune.so.0")
        places = {"PYTHONPATH": str(PYTHON_PACKAGE), "TILETUNE_LIBRARY": str(library)}
        fetched = self.program.parent / "pytorch/bin/python"
        with_torch = os.environ.get("TILETUNE_TORCH_PYTHON", fetched if fetched.exists() else sys.executable)
        if 'sys.modules["torch"] =' in code:
            code = mocked_torch_modules() + code
        done = self.run([with_torch if torch else sys.executable, "-B", "-"], code, places | (env or {}))
        return parsed(done.stdout) if done.returncode == 0 else done.stderr

    def ask_files(self, folder: str) -> Json:
        return {path.name: path.read_text() for path in sorted((self.folder / folder).iterdir())}

    def ask_serve(self, words: list[str]) -> None:
        self.stop_daemon()
        command = [self.program, "serve", "--listen", "127.0.0.1:0", *map(self.filled, words)]
        log = self.folder / "daemon.log"
        with log.open("w") as errors:
            self.daemon = subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                cwd=self.folder,
                env=self.environment,
            )
        assert self.daemon.stdout is not None
        self.variables["url"] = self.daemon.stdout.readline().strip()
        if not self.variables["url"].startswith("http://127.0.0.1:"):
            raise RuntimeError(f"the daemon did not start: {log.read_text()}")

    def stop_daemon(self) -> None:
        daemon, self.daemon = self.daemon, None
        if daemon is None:
            return
        with daemon:
            daemon.terminate()
            try:
                status = daemon.wait(PATIENCE_SECONDS)
            finally:
                daemon.kill()
        if status != 0:
            raise RuntimeError(f"the daemon ended with {status}: {(self.folder / 'daemon.log').read_text()}")

    def ask_http(
        self,
        method: str,
        path: str,
        params: Json | None = None,
        body: Any = None,
        file: str | None = None,
        headers: Json | None = None,
        view: str | None = None,
        remember: str | None = None,
        until: Json | None = None,
    ) -> Json:
        """`remember` names a variable for the reply's ID. `until` polls a sweep until it has those values."""
        target = self.filled(path) + ("?" + urllib.parse.urlencode(params) if params else "")
        text = "" if body is None else body if isinstance(body, str) else self.filled(json.dumps(body))
        data = (self.folder / file).read_bytes() if file else text.encode()
        address = self.variables["url"].removeprefix("http://")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with closing(http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)) as connection:
                connection.request(method, target, data, headers or {})
                response = connection.getresponse()
                content = response.read().decode(errors="surrogateescape")  # A seed is a database.
            media = response.getheader("Content-Type", "").split(";")[0]
            reply = parsed(content) if media.endswith("json") else content
            if not until or reply.get("state") not in ("queued", "running") or time.monotonic() > deadline:
                break
            if until.items() <= reply.items():
                break
            time.sleep(0.02)
        if response.status < 300:
            if remember:
                self.variables[remember] = reply["id"]
            if view:
                reply = VIEWS[view](reply)
        return {"status": response.status, "type": media, "body": reply}

    def ask_space(self, params: Json) -> Json:
        """A built-in space, less an embedded table's configs: the list where nothing is measured."""

        def ranked() -> Json:
            return self.ask_http("GET", "/v1/quick-tune", {**params, "size": 10_000})

        answer = ranked()
        if answer["status"] == 200 and answer["body"]["match"] != "default":
            self.disqualify(answer["body"]["perfconfigs"], params)
            answer = ranked()
        if answer["status"] != 200:
            return {"status": answer["status"]}
        return {"match": answer["body"]["match"], **digest(answer["body"]["perfconfigs"])}

    def disqualify(self, configs: list[str], params: Json) -> None:
        """An embedded table stands aside once all that it offers has failed on the problem."""
        problem = params["problem"]
        op = "attention" if "-seq_len_q" in problem else "gemm"
        rows = [
            ["# tiletune snapshot v1"],
            ["series", "tiletune", "made-up", params["arch"], params.get("cus", 0), 0, "", "made-up", op],
            *(["config", config] for config in configs),
            ["unsettled", problem, *(f"{i}=failed" for i in range(len(configs)))],
        ]
        self.ask_http("POST", "/v1/results", body="".join("\t".join(map(str, row)) + "\n" for row in rows))


def routes_of(document: Json) -> Json:
    """The parameters in each route's URL, and whether they are required."""
    shared = document["components"]["parameters"]
    routes = {}
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            listed = [
                shared[p["$ref"].split("/")[-1]] if "$ref" in p else p for p in route.get("parameters", [])
            ]
            routes[f"{method.upper()} {path}"] = {
                p["name"]: p.get("required", False) for p in listed if p["in"] != "header"
            }
    return routes


def layout_of(database: str) -> Json:
    """What a tuner of the release needs of a seed: its schema's number, and each table's columns."""
    columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    tables: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "seed.db")
        path.write_bytes(database.encode(errors="surrogateescape"))
        with closing(sqlite3.connect(path)) as connection:
            for table, column in connection.execute(f"{columns} ORDER BY 1, 2"):
                tables.setdefault(table, []).append(column)
            return {"schema": connection.execute("PRAGMA user_version").fetchone()[0], "tables": tables}


# These turn a reply into an object, which may gain keys, or drop what depends on the machine.
VIEWS = {
    "nothing": lambda reply: None,
    "routes": routes_of,
    "layout": layout_of,
    "definitions": lambda reply: dict.fromkeys(reply["$defs"]),
    "metrics": lambda reply: dict(re.findall(r"^# TYPE (\S+) (\S+)", reply, re.MULTILINE)),
    "attached": lambda reply: {**reply, "devices": [each for each in reply["devices"] if each["attached"]]},
    "digest": lambda reply: {**reply, "perfconfigs": digest(reply["perfconfigs"])},
    "applies": lambda reply: {"applies": reply["applies"]},
}


@contextmanager
def new_session(program: Path) -> Iterator[Session]:
    with tempfile.TemporaryDirectory() as folder:
        session = Session(program, Path(folder))
        try:
            yield session
        finally:
            session.stop_daemon()


@contextmanager
def session_with_files(program: Path, release: Path) -> Iterator[Session]:
    """Starts with the files that the release stored."""
    with new_session(program) as session, tarfile.open(release / "files.tar.gz") as archive:
        for member in archive:
            content = archive.extractfile(member)
            assert content is not None
            (session.folder / member.name).write_bytes(content.read())
        yield session


def answers(program: Path, release: Path, questions: list[Json]) -> list[Any]:
    with session_with_files(program, release) as session:
        return [session.ask(question) for question in questions]
