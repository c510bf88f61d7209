"""The manifests, on a real control plane. Their commands run as processes, with the CPU for a GPU."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from control_plane import TOOLS, ControlPlane, control_plane
from harness import PATIENCE_SECONDS, ROOT, Daemon

pytestmark = pytest.mark.skipif(
    not TOOLS.exists(), reason="this needs Kubernetes; run scripts/fetch-kubernetes"
)

MANIFESTS = ROOT / "packaging/kubernetes"
LISTED, MISSED = (
    [f"-t f32 -transA false -transB true -g 1 -m {m} -n 8 -k 8" for m in ms]
    for ms in ((1, 2, 3, 4, 5), (6, 7, 8))
)


@pytest.fixture(scope="module")
def plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as started:
        levels = (f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn"))
        started.kubectl("label", "namespace", "default", *levels)
        started.kubectl("create", "secret", "generic", "tiletune-token", "--from-literal=token=for-this-test")
        problems = "\n".join(LISTED)
        started.kubectl("create", "configmap", "tiletune-problems", f"--from-literal=problems.txt={problems}")
        started.kubectl("apply", "--validate=strict", "--warnings-as-errors", "--filename", MANIFESTS)
        yield started


@pytest.fixture
def served(plane: ControlPlane, tmp_path: Path) -> Iterator[tuple[Daemon, dict[str, str]]]:
    """The daemon of the pod that the service selects, and what stands in for the service and the GPU."""
    service = plane.get("service", "tiletune")["spec"]
    [pod] = plane.pods(",".join(f"{label}={value}" for label, value in service["selector"].items()), 1)
    [container], [port] = pod["spec"]["containers"], service["ports"]
    numbers = {each["name"]: each["containerPort"] for each in container["ports"]}
    probe = container["readinessProbe"]["httpGet"]
    assert probe["port"] == port["targetPort"]
    words, environment = plane.process_of(pod, {f"0.0.0.0:{numbers[port['targetPort']]}": "127.0.0.1:0"})
    assert "127.0.0.1:0" in words
    with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            daemon = Daemon(process, process.stdout.readline().strip(), tmp_path)
            assert daemon.get(probe["path"]).status == 200
            yield daemon, {f"http://tiletune:{port['port']}": daemon.url, "cuda:0": "cpu"}
        finally:
            process.terminate()
    assert process.returncode == 0


def run_pods(plane: ControlPlane, pods: list[Any], stand_ins: dict[str, str]) -> list[str]:
    outputs = []
    for pod in pods:
        words, environment = plane.process_of(pod, stand_ins)
        assert environment["TILETUNE_SERVER"].startswith("http://127.0.0.1:")
        done = subprocess.run(
            words, env=environment, capture_output=True, text=True, timeout=5 * PATIENCE_SECONDS
        )
        assert done.returncode == 0, done.stderr
        outputs.append(done.stdout)
    return outputs


def matches(daemon: Daemon, problems: list[str]) -> list[str]:
    return [daemon.get("/v1/best", arch="cpu", problem=problem).json["match"] for problem in problems]


def test_the_job_tunes_each_problem_of_the_list_once(
    plane: ControlPlane, served: tuple[Daemon, dict[str, str]]
) -> None:
    daemon, stand_ins = served
    pods = plane.pods("job-name=tiletune-sweep", plane.get("job", "tiletune-sweep")["spec"]["completions"])
    tuned = [output.count("-t f32") for output in run_pods(plane, pods, stand_ins)]
    assert sorted(tuned) == [1, 1, 1, 2]
    assert matches(daemon, LISTED) == ["exact"] * len(LISTED)


def test_the_cron_job_tunes_the_misses(plane: ControlPlane, served: tuple[Daemon, dict[str, str]]) -> None:
    daemon, stand_ins = served
    assert "exact" not in matches(daemon, MISSED)
    plane.kubectl("create", "job", "now", "--from=cronjob/tiletune-misses")
    run_pods(plane, plane.pods("job-name=now", 2), stand_ins)
    assert matches(daemon, MISSED) == ["exact"] * len(MISSED)


@pytest.mark.parametrize(
    ("right", "wrong"), [("completionMode", "completionMood"), ("runAsNonRoot: true", "runAsNonRoot: false")]
)
def test_the_server_would_refuse_a_mistake(plane: ControlPlane, right: str, wrong: str) -> None:
    manifest = (MANIFESTS / "sweep.yaml").read_text().replace("tiletune-sweep", "other")
    create = ("create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-")
    assert plane.try_kubectl(*create, stdin=manifest).returncode == 0
    assert plane.try_kubectl(*create, stdin=manifest.replace(right, wrong)).returncode != 0
