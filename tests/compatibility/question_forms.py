"""Short ways to write the questions that session.py asks."""

import shlex
from typing import Any

from session import Json

# Later releases may reword these.
PROSE = ("title", "detail", "reason", "meaning")
# What tuning or prediction chose, as opposed to what is stored.
CHOICES = ("perfconfig", "perfconfigs", "config", "configs")
BY_RUN = ("id", "created", "seconds", "eta_seconds", "first_seen")
# The columns of a table are as wide as their widest cell.
SPACES = (" +", " ")

MINE = {"arch": "gfx90a", "kernels": "mine"}
ROCMLIR = {"arch": "gfx942", "kernels": "rocmlir"}
CPU_GEMM = "v1:0,48,64,64,6,2,0,0,0,0,0,0,0,0,0,0,0,0,0"


def command(line: str, *more: str, mask: tuple[str, ...] = (), **options: Any) -> Json:
    words = [*shlex.split(line), *more]
    if "--json" in words:
        options = {"output": "json", "mask": [*PROSE, *mask], **options}
    return {"kind": "command", "words": words, **options}


def status_of(line: str, *more: str, **options: Any) -> Json:
    return command(line, *more, output="ignored", **options)


def http(
    method: str, path: str, params: Json | None = None, mask: tuple[str, ...] = (), **options: Any
) -> Json:
    texts = {name: str(v).lower() if isinstance(v, bool) else str(v) for name, v in (params or {}).items()}
    return {
        "kind": "http",
        "method": method,
        "path": path,
        "params": texts,
        "mask": [*PROSE, *mask],
        **options,
    }


def get(path: str, mask: tuple[str, ...] = (), view: str | None = None, **params: Any) -> Json:
    return http("GET", path, params, mask, **({"view": view} if view else {}))


def stored(path: str, **params: Any) -> Json:
    """A reason that a runner gave is stored data, and must come back word for word."""
    return get(path, **params) | {"mask": ["title", "detail"]}


def serve(line: str) -> Json:
    return {"kind": "serve", "words": shlex.split(line)}


# A read-only daemon neither trains nor sweeps meanwhile. It cannot migrate, so a command goes first.
SERVE_STORED = [status_of("builds --db stored.db"), serve("--db stored.db --read-only")]
# With a runner attached, the daemon leaves the machine's own devices alone.
SERVE_EMPTY = [serve("--db empty.db --runner '$runner mine one'")]
