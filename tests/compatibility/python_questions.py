"""Questions for the Python package."""

from question_forms import (
    SERVE_STORED,
)
from session import Json
from stored_files import (
    CONV,
    FEW_GEMMS,
    attention,
    gemm,
)

PYTHON_LOOKUPS = """
import json, warnings, tiletune

ERRORS = LookupError, ValueError, TypeError

def best(problem, arch, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            answer = tiletune.best(problem, arch, **options)
        except ERRORS as error:
            return next(kind.__name__ for kind in ERRORS if isinstance(error, kind))
    perfconfig, match, stale = answer
    assert (perfconfig, match, stale) == (answer.perfconfig, answer.match, answer.stale)
    if match in ("predicted", "default"):
        perfconfig = "chosen"
    warned = any(each.category is tiletune.TiletuneWarning for each in caught)
    seen = {"perfconfig": perfconfig, "match": match, "stale": stale, "warned": warned}
    if match == "exact":
        seen |= {"build": answer.build, "applies": answer.applies, "config": dict(answer.config)}
    return seen

print(json.dumps([best(problem, arch, **options) for problem, arch, options in QUERIES]))
"""
DESCRIBED = """
import inspect

def described(thing):
    if inspect.isclass(thing):
        return dict.fromkeys(getattr(thing, "_fields", [base.__name__ for base in thing.__mro__]))
    parameters = inspect.signature(thing).parameters.values()
    return {
        p.name: {"position": None if p.kind == p.KEYWORD_ONLY else index}
        | ({} if p.default is p.empty else {"default": repr(p.default)})
        for index, p in enumerate(parameters)
    }
"""
PYTHON_NAMES = """
import json, sys, unittest.mock

sys.modules["torch"] = unittest.mock.MagicMock()  # Signatures need no PyTorch.
import tiletune

assert tiletune.version()[0].isdigit() and tiletune.plans() == [] and tiletune.clear_plans() is None
print(json.dumps({name: described(getattr(tiletune, name)) for name in tiletune.__all__}))
"""


def lookups(queries: list[tuple[object, str, Json]], **env: str) -> Json:
    return {"kind": "python", "code": f"QUERIES = {queries!r}\n{PYTHON_LOOKUPS}", "env": env}


def python() -> list[Json]:
    queries: list[tuple[object, str, Json]] = []
    for problem in (
        gemm(256),
        gemm(16, dtype="bf16"),
        gemm(77),
        attention(64),
        CONV.format(14),
        "nonsense",
        7,
    ):
        queries += [(problem, "cpu", {}), (problem, "gfx90a", {"kernels": "mine"})]
        queries += [
            (problem, "gfx942:xnack-", {"kernels": "rocmlir", "cus": cus, "chiplets": 8}) for cus in (304, 80)
        ]
    queries += [(FEW_GEMMS[1], arch, {}) for arch in ("gfx942", "sm_80", "sm_90")]
    choices: list[Json] = [
        {"build": "one"},
        {"candidates": ["v1:16,16,2", "v1:16,32,1"]},
        {"candidates": "v1"},
    ]
    queries += [(gemm(256), "gfx90a", {"kernels": "mine", **choice}) for choice in choices]
    return [
        {"kind": "python", "code": DESCRIBED + PYTHON_NAMES},
        # The library only reads, so it gets the file before any command has migrated it.
        lookups(queries, TILETUNE_DB="stored.db"),
        lookups(queries[:4]),
        lookups(queries[:1], TILETUNE_DB="token"),
        *SERVE_STORED,
        lookups(queries, TILETUNE_SERVER="$url"),
    ]
