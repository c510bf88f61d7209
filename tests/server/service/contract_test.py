"""Real replies of every route, held against openapi.json and the JSON Schemas that the daemon serves."""

import re
import urllib.parse
from pathlib import Path
from typing import Any

import jsonschema
from harness import MINE, ROOT, Daemon, gemm, runner, serving, tiletune
from named import LARGE_WINNER, named_runner
from prometheus_client.parser import text_string_to_metric_families

WINNERS = (
    f"# arch\tnumCUs\ttestVector\tperfConfig (full)\ngfx942\t304\t{gemm(1)}\tv2:128,128,8,32,16,16,1,1,1\n"
)


class Contract:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.api = daemon.get("/openapi.json").json
        self.unchecked = {(method, path) for path, methods in self.api["paths"].items() for method in methods}

    def resolved(self, node: Any, file: str = "/openapi.json") -> Any:
        """With references replaced and objects closed, so that an undocumented field fails."""
        if isinstance(node, list):
            return [self.resolved(item, file) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            file, pointer = urllib.parse.urljoin(file, node["$ref"]).split("#")
            target = self.daemon.get(file).json
            for step in pointer.split("/")[1:]:
                target = target[step]
            return self.resolved(target, file)
        closed = {"additionalProperties": False} if node.get("type") == "object" else {}
        return closed | {key: self.resolved(value, file) for key, value in node.items()}

    def check(self, method: str, path: str, body: object = None, status: int = 200, **params: object) -> Any:
        operation = self.resolved(self.api["paths"][path][method])
        assert set(params) <= {parameter["name"] for parameter in operation.get("parameters", [])}
        if isinstance(body, dict):
            jsonschema.validate(body, operation["requestBody"]["content"]["application/json"]["schema"])
        reply = self.daemon.send(
            method.upper(), f"{path.format(**params)}?{urllib.parse.urlencode(params)}", body
        )
        assert reply.status == status, reply.body
        self.unchecked.discard((method, path))
        content = operation["responses"][str(status) if status < 400 else "default"]["content"][
            reply.content_type
        ]
        if "schema" not in content:
            return reply.body
        jsonschema.validate(reply.json, content["schema"])
        return reply.json


def check_queries(contract: Contract) -> None:
    mine: dict[str, Any] = MINE
    for problem in (gemm(1), gemm(1, dtype="bf16"), gemm(99)):
        contract.check("get", "/v1/best", **mine, problem=problem)
    contract.check("get", "/v1/best", arch="cpu", problem=gemm(1))
    contract.check("get", "/v1/best", status=404, arch="sm_90", kernels="mine", problem=gemm(1))
    contract.check("get", "/v1/best", status=400, **mine)
    results = contract.check("post", "/v1/best", {**mine, "problems": [gemm(1), gemm(1, dtype="f32")]})[
        "results"
    ]
    assert [result["perfconfig"] is None for result in results] == [False, True]
    contract.check("get", "/v1/quick-tune", **mine, op="gemm", dtype="f16", cover=0.93)
    assert len(contract.check("get", "/v1/quick-tune", **mine, problem=gemm(99), size=4)["perfconfigs"]) == 4
    only = {**mine, "problem": gemm(1), "candidates": ["v1:16,16,16"]}
    assert contract.check("post", "/v1/quick-tune", only)["perfconfigs"] == only["candidates"]
    contract.check("get", "/v1/explain", **mine, problem=gemm(1), perfconfig="v1:16,16,16")
    assert contract.check("get", "/v1/misses")["misses"]
    assert contract.check("get", "/v1/winners", search="-m 1 SCRIPTED")["total"] == 1
    contract.check("get", "/v1/measurements", **mine, problem=gemm(1))
    entries = contract.check("get", "/v1/efficiency", **mine, op="gemm", dtype="f16")["entries"]
    assert entries[0]["efficiency"] < entries[-1]["efficiency"] == 1
    contract.check("get", "/v1/devices")


def check_files_and_upkeep(contract: Contract) -> None:
    imported = contract.check("post", "/v1/results", WINNERS.encode())
    contract.check("get", "/v1/best", arch="gfx942", kernels="rocmlir", problem=gemm(1), max_version=3)
    contract.check("get", "/v1/export", format="tsv", kernels="rocmlir", max_version=1, omissions=True)
    inc = contract.check("get", "/v1/export", format="rocmlir-inc", kernels="rocmlir")
    contract.check("post", "/v1/export", inc, format="rocmlir-inc")
    name = "E=8,N=512,device_name=NVIDIA_H200.json"
    contract.check("post", "/v1/results", b'{"1": {"BLOCK_SIZE_M": 16}}', file=name, hidden=1024, topk=2)
    assert contract.check("get", "/v1/export", format="vllm", hidden=1024)["files"][0]["name"] == name
    contract.check("post", "/v1/train")
    contract.check("get", "/v1/report", arch="gfx942", kernels="mine")
    contract.check("get", "/v1/builds")
    assert contract.check("get", "/v1/compare", old="one", new="two")["regressions"] == 2
    contract.check("post", "/v1/pin", {"build": "one"})
    contract.check("delete", "/v1/pin")
    contract.check("get", "/v1/sources")
    contract.check("get", "/v1/backup")
    devices = [{**MINE, "builds": ["two"]}]
    contract.check("post", "/v1/seed", {"sweep": {"stale": True}, "devices": devices})
    assert contract.check("post", "/v1/claims", {"devices": devices, "limit": 1})["problems"]
    contract.check("post", "/v1/forget", {"import": imported["id"]})
    assert contract.check("post", "/v1/prune", {"keep": 1})["builds"]


def test_replies_follow_the_schemas(database: Path) -> None:
    for m in (7, 9):
        tiletune(
            "sweep", "--db", database, "--runner", runner("one"), "--space", "full", "--problem", gemm(m)
        )
    with serving(database, "--runner", runner("two")) as daemon:
        contract = Contract(daemon)
        finished = daemon.sweep([gemm(m) for m in range(1, 13)])
        contract.check("get", "/v1/sweeps/{id}", id=finished)
        contract.check("get", "/v1/sweeps/{id}/problems", id=finished, outcome="tuned", offset=1, limit=2)
        weighted = daemon.sweep([gemm(13) + " -weight 2"])
        assert contract.check("get", "/v1/sweeps/{id}", id=weighted)["savings"][0]["timed"] == 1
        endless = contract.check("post", "/v1/sweeps", {"problems": [gemm(1, k=1)], "evals": 2}, status=202)[
            "id"
        ]
        contract.check("get", "/v1/sweeps")
        contract.check("delete", "/v1/sweeps/{id}", id=endless)
        check_queries(contract)
        check_files_and_upkeep(contract)
        for path in ("/", "/healthz", "/openapi.json"):
            contract.check("get", path)
        contract.check("get", "/web/{file}", file="main.js")
        contract.check("get", "/json/{file}", file="common.json")

        families = text_string_to_metric_families(contract.check("get", "/metrics").decode())
        samples = {
            (one.name, *one.labels.values()): one.value for family in families for one in family.samples
        }
        assert samples["tiletune_http_requests_total", "GET", "/v1/best", "404"] == 1
        assert samples["tiletune_answers_total", "merged"] == 1
        assert contract.unchecked == set()

    sources = "".join(path.read_text() for path in (ROOT / "server/routes").glob("*.cpp"))
    routes = {
        (method.lower(), path)
        for method, path in re.findall(r'\.method = "(\w+)",\s*\.path = "(.*?)"', sources)
    }
    assert routes == {(method, path) for path, methods in contract.api["paths"].items() for method in methods}


def test_replies_about_named_problems_follow_the_schemas(database: Path) -> None:
    mine: dict[str, Any] = MINE
    problem = "-op scan -n 4096"
    with serving(database, "--runner", named_runner("kinds", "one", "--work")) as daemon:
        contract = Contract(daemon)
        contract.check("get", "/v1/sweeps/{id}", id=daemon.sweep([problem]))
        for path in ("/v1/best", "/v1/quick-tune", "/v1/measurements"):
            contract.check("get", path, **mine, problem=problem)
        for path in ("/v1/efficiency", "/v1/report"):
            contract.check("get", path, **mine, op="scan", dtype="other")
        contract.check("get", "/v1/explain", **mine, op="scan", build="one", perfconfig=LARGE_WINNER)
        assert contract.check("get", "/v1/winners")["winners"][0]["dtype"] == "other"
        assert contract.check("get", "/v1/devices")["measured"][0]["dtypes"] == ["other"]


def test_a_route_takes_its_documented_parameters_and_refuses_others(database: Path) -> None:
    with serving(database) as daemon:
        contract = Contract(daemon)
        for method, path in sorted(route for route in contract.unchecked if route[1].startswith("/v1/")):
            operation = contract.resolved(contract.api["paths"][path][method])
            documented = {each["name"] for each in operation.get("parameters", []) if each["in"] != "header"}
            body = operation.get("requestBody", {}).get("content", {}).get("application/json")
            if body and path not in ("/v1/sweeps", "/v1/seed", "/v1/claims"):
                documented |= set(body["schema"]["properties"]) - {"problems", "candidates"}

            reply = daemon.send(method.upper(), path.format(id="any") + "?no_split_k=true")
            assert reply.status == 400, (method, path)
            named, _, taken = reply.json["detail"].partition(" takes only ")
            assert "no_split_k" in named
            assert set(re.findall(r"\w+", taken)) == documented, (method, path)
        assert daemon.get("/", search="f16").status == 200
