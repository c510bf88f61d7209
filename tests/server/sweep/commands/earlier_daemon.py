"""Makes a daemon look like one of schema 3: it knows no Tiletune-Schema, and refuses later databases."""

import contextlib
import http.client
import http.server
import json
import threading
from collections.abc import Iterator

from harness import Daemon

USER_VERSION = slice(60, 64)  # In the header of a SQLite file.


@contextlib.contextmanager
def as_earlier_release(daemon: Daemon) -> Iterator[str]:
    """Gives the --server option of a proxy in front of the daemon."""

    class Proxy(http.server.BaseHTTPRequestHandler):
        def read_body(self) -> bytes:
            if "Transfer-Encoding" not in self.headers:
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = b""
            while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
                body += chunk
            return body

        def answer(self, body: bytes) -> tuple[int, bytes]:
            if self.path == "/v1/results" and int.from_bytes(body[USER_VERSION], "big") > 3:
                return 400, json.dumps({"detail": "this tiletune reads up to schema 3"}).encode()
            headers = {name: value for name, value in self.headers.items() if name == "Authorization"}
            with contextlib.closing(http.client.HTTPConnection(daemon.url.removeprefix("http://"))) as onward:
                onward.request(self.command, self.path, body or None, headers)
                reply = onward.getresponse()
                return reply.status, reply.read()

        def do_POST(self) -> None:
            status, body = self.answer(self.read_body())
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self) -> None:
            self.do_POST()

    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield f"--server=http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()
