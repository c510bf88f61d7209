"""A real Kubernetes control plane on loopback, with no node. Its pods' commands can run as processes."""

import json
import os
import re
import secrets
import socket
import subprocess
from base64 import b64decode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harness import BUILD, PROGRAM, wait_until

TOOLS = BUILD / "kubernetes/bin"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class ControlPlane:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = folder / "kubeconfig"

    def try_kubectl(self, *words: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = [
            TOOLS / "kubectl",
            f"--kubeconfig={self.config}",
            f"--cache-dir={self.folder}/cache",
            *words,
        ]
        return subprocess.run(command, input=stdin, capture_output=True, text=True)

    def kubectl(self, *words: str | Path) -> str:
        done = self.try_kubectl(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *words: str) -> Any:
        return json.loads(self.kubectl("get", "--output=json", *words))

    def pods(self, selector: str, count: int) -> list[Any]:
        wait_until(lambda: len(self.get("pods", f"--selector={selector}")["items"]) == count)
        return list(self.get("pods", f"--selector={selector}")["items"])

    def mount(self, pod: Any, volume: Any) -> Path:
        """A folder with what the kubelet would put in the volume."""
        owner = volume.get("persistentVolumeClaim", {}).get("claimName", pod["metadata"]["name"])
        folder = self.folder / "volumes" / owner / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        if "secret" in volume:
            for name, data in self.get("secret", volume["secret"]["secretName"])["data"].items():
                (folder / name).write_bytes(b64decode(data))
        elif "configMap" in volume:
            for name, text in self.get("configmap", volume["configMap"]["name"])["data"].items():
                (folder / name).write_text(text)
        elif "persistentVolumeClaim" in volume:
            self.get("persistentvolumeclaim", owner)
        return folder

    def process_of(self, pod: Any, stand_ins: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        """The container's command and environment. `stand_ins` replace whole words, such as addresses."""
        [container] = pod["spec"]["containers"]
        volumes = {volume["name"]: self.mount(pod, volume) for volume in pod["spec"]["volumes"]}

        def on_this_machine(word: str) -> str:
            for mount in container["volumeMounts"]:
                if Path(word).is_relative_to(mount["mountPath"]):
                    return str(volumes[mount["name"]] / Path(word).relative_to(mount["mountPath"]))
            assert not word.startswith("/"), f"{word} is on no volume"
            return stand_ins.get(word, word)

        def value_of(variable: Any) -> str:
            if "value" in variable:
                return on_this_machine(variable["value"])
            _, part, key, _ = re.split(
                r"^metadata\.|\['|'\]$", variable["valueFrom"]["fieldRef"]["fieldPath"]
            )
            return str(pod["metadata"][part][key])

        environment = {variable["name"]: value_of(variable) for variable in container["env"]}
        words = [
            re.sub(r"\$\((\w+)\)", lambda name: environment[name[1]], word) for word in container["command"]
        ]
        return list(map(on_this_machine, words)), environment | {"PATH": f"{PROGRAM.parent}:{os.defpath}"}


@contextmanager
def control_plane(folder: Path) -> Iterator[ControlPlane]:
    store, peers, api = (f"127.0.0.1:{free_port()}" for _ in range(3))
    plane = ControlPlane(folder)
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key"], check=True, capture_output=True)
    cluster = {"server": f"https://{api}", "certificate-authority": f"{folder}/certificates/apiserver.crt"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    plane.config.write_text(json.dumps(config))

    with ExitStack() as stack:
        processes = {}

        def start(program: str, options: str) -> None:
            log = stack.enter_context((folder / f"{program}.log").open("w"))
            process = subprocess.Popen(
                [TOOLS / program, *options.split()], cwd=folder, stdout=log, stderr=log
            )
            processes[program] = stack.enter_context(process)
            stack.callback(process.kill)

        def answers(*words: str) -> bool:
            for program, process in processes.items():
                assert process.poll() is None, (folder / f"{program}.log").read_text()
            return plane.try_kubectl(*words).returncode == 0

        start(
            "etcd",
            f"""--data-dir=etcd --listen-client-urls=http://{store} --advertise-client-urls=http://{store}
            --listen-peer-urls=http://{peers} --initial-advertise-peer-urls=http://{peers}
            --initial-cluster=default=http://{peers}""",
        )
        start(
            "kube-apiserver",
            f"""--etcd-servers=http://{store} --bind-address=127.0.0.1 --secure-port={api.split(":")[1]}
            --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=certificates
            --token-auth-file=tokens.csv --service-cluster-ip-range=10.0.0.0/24 --service-account-issuer=test
            --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key""",
        )
        wait_until(lambda: answers("get", "--raw=/readyz"))
        start(
            "kube-controller-manager",
            """--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false
            --controllers=serviceaccount,deployment,replicaset,job""",
        )
        wait_until(lambda: answers("get", "serviceaccount", "default"))
        yield plane
