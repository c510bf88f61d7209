"""Sweeps through a real Slurm, with two nodes on loopback. It needs Slurm, MUNGE and root."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from earlier_daemon import as_earlier_release
from harness import ROOT, TILETUNE, Runner, SweepCase, problems, true_winners, wait_until, winners_in

PATH = os.environ["PATH"] + ":/usr/sbin"
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
NODES = ("one", "two")
SIZES = range(1, 7)

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/linear
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=1
NodeName=two NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=1
PartitionName=gpus Nodes=one,two Default=YES State=UP
"""


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class Cluster:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="tiletune-slurm-test-"))
        self.folder.chmod(0o755)
        self.daemons: list[subprocess.Popen[bytes]] = []
        self.environment = {"SLURM_CONF": str(self.folder / "slurm.conf"), "PATH": PATH}

    def start(self) -> None:
        folder = self.folder
        host = socket.gethostname().partition(".")[0]
        ports = [free_port() for _ in range(3)]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, host=host, ports=ports))
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self.launch(
            "munged", "--foreground", *(f"--{option}={folder}/munge.{end}" for option, end in files.items())
        )
        try:
            wait_until((folder / "munge.socket").exists)
            self.launch("slurmctld", "-D")
            for node in NODES:
                self.launch("slurmd", "-D", "-N", node)
            wait_until(self.is_idle)
        except TimeoutError as error:
            raise TimeoutError((folder / "log").read_text()) from error

    def launch(self, *command: str) -> None:
        with (self.folder / "log").open("a") as log:
            self.daemons.append(subprocess.Popen(command, env=self.environment, stdout=log, stderr=log))

    def run(self, *command: str) -> str:
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, check=False
        ).stdout

    def is_idle(self) -> bool:
        return self.run("sinfo", "--noheader", "--Node", "--format=%t").split() == ["idle"] * len(NODES)

    def stop(self) -> None:
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()
        shutil.rmtree(self.folder)


CLUSTER: Cluster


def setUpModule() -> None:
    global CLUSTER
    if os.geteuid() != 0 or not all(shutil.which(program, path=PATH) for program in PROGRAMS):
        if os.environ.get("TILETUNE_REQUIRE_SLURM"):
            raise RuntimeError(f"this test needs root, and {', '.join(PROGRAMS)}")
        raise unittest.SkipTest("needs root, and `scripts/setup slurm`")
    CLUSTER = Cluster()
    unittest.addModuleCleanup(CLUSTER.stop)
    CLUSTER.start()


class Slurm(SweepCase):
    def setUp(self) -> None:
        super().setUp()
        self.environment = {
            name: value
            for name, value in self.environment.items()
            if not name.startswith(("SLURM", "SBATCH"))
        }
        self.environment |= CLUSTER.environment | {"TMPDIR": str(self.folder)}
        # A user's filters must neither hide a live job, which would be submitted again, nor spare it.
        self.environment |= {"SQUEUE_STATES": "FAILED", "SQUEUE_NAMES": "other", "SCANCEL_NAME": "other"}
        self.addCleanup(wait_until, CLUSTER.is_idle)
        self.addCleanup(CLUSTER.run, "scancel", "--user=root")

    def start_sweep(self, runner: Runner, *more: str) -> subprocess.Popen[str]:
        return self.start(
            "sweep",
            "--json",
            "--slurm",
            runner.option,
            *problems(SIZES),
            *more,
            "--",
            "--array=1-2",
            "--job-name=my sweep",
        )

    def saved_measurements(self, shard: int) -> int:
        return sum(
            json.loads(path.read_text())["measurements"] for path in self.folder.glob(f"*/shard-{shard}.json")
        )

    def test_weights_and_a_budget_reach_every_task(self) -> None:
        process = self.start_sweep(self.runner(), "--budget=100", f"{problems([1])[0]} -weight 4")
        status = json.loads(process.communicate()[0])
        self.assertEqual(sorted(result["weight"] for result in status["results"]), [1, 1, 1, 1, 1, 5])
        [savings] = status["savings"]
        self.assertEqual(savings["timed"], len(SIZES))
        self.assertGreater(savings["saved"], 0)

    def test_a_task_that_runs_out_of_budget_is_not_submitted_again(self) -> None:
        runner = self.runner(quirks={"v1:5": "hang"})
        process = self.start_sweep(runner, "--budget=0.5")
        status = json.loads(process.communicate()[0])
        self.assertEqual((process.returncode, status["state"]), (0, "done"))
        self.assertEqual([result["state"] for result in status["results"]], ["postponed"] * len(SIZES))
        self.assertEqual((self.folder / "errors").read_text().count("submitted job"), 1)
        self.assertEqual(list(self.folder.glob("tiletune-slurm-*")), [])

    def test_named_problems_come_back_with_their_text_and_rates(self) -> None:
        script = ROOT / "tests/server/service/named_runner.py"
        runner = shlex.join([sys.executable, "-BS", str(script), "kinds", "one", "--work"])
        lines = [f"-op scan -n {size} -v $(a);'#%," for size in (1, 500)]
        self.sweep(
            "--slurm", f"--runner={runner}", *(f"--problem={line}" for line in lines), "--", "--array=1-2"
        )
        answers = [
            self.json("best", "--kernels=mine", "--arch=gfx942", f"--problem={line}") for line in lines
        ]
        self.assertEqual(
            [(each["match"], each["config"]["use_tma"], each["tflops"]) for each in answers],
            [("exact", False, 4), ("exact", True, 4)],
        )

    def test_a_killed_task_goes_on_and_the_winners_are_a_local_sweeps(self) -> None:
        local = self.sweep(self.runner().option, *problems(SIZES), "--db=local.db")
        runner = self.runner(quirks={"3 v1:7": "hang", "4 v1:7": "hang"})
        process = self.start_sweep(runner)
        wait_until(
            lambda: (
                len(runner.asks("hang")) == 4
                and self.saved_measurements(0) == self.saved_measurements(1) == 13 + 7
            )
        )
        tasks = [
            line.split("|") for line in CLUSTER.run("squeue", "--noheader", "--format=%i|%N|%j").splitlines()
        ]
        self.assertEqual(sorted(task[1:] for task in tasks), [[node, "my sweep"] for node in NODES])

        runner.change()
        CLUSTER.run("scancel", "--full", "--signal=KILL", tasks[0][0])
        CLUSTER.run("scancel", tasks[1][0])
        status = json.loads(process.communicate()[0])
        self.assertEqual((process.returncode, status["done"]), (0, len(SIZES)))
        self.assertEqual(winners_in(status), winners_in(local))
        self.assertEqual({size: self.best(size)["perfconfig"] for size in SIZES}, true_winners(SIZES))
        self.assertEqual(
            (runner.sizes(), self.stored("role = 0"), self.stored("status != 0")),
            ({3, 4, 5, 6}, 12 * len(SIZES), 0),
        )

        runner.change()
        self.assertEqual((self.start_sweep(runner).wait(), runner.asks()), (0, []))
        self.assertEqual(list(self.folder.glob("tiletune-slurm-*")), [])

    def test_results_wait_for_a_daemon_that_is_away(self) -> None:
        address = f"127.0.0.1:{free_port()}"
        process = self.start_sweep(self.runner(), f"--server=http://{address}")
        wait_until(lambda: "waiting for it" in (self.folder / "errors").read_text())
        daemon = self.daemon("--device=cpu", address=address)
        self.assertEqual(process.wait(), 0)
        self.assertEqual(
            {size: self.best(size, daemon.option)["perfconfig"] for size in SIZES}, true_winners(SIZES)
        )

    def test_tasks_start_from_the_daemons_results(self) -> None:
        runner = self.runner()
        self.sweep(runner.option, *problems(SIZES))
        daemon = self.daemon("--device=none")
        runner.change()
        self.assertEqual((self.start_sweep(runner, daemon.option).wait(), runner.asks()), (0, []))
        runner.change(build="2")
        status = self.sweep("--slurm", "--stale", runner.option, daemon.option, "--", "--array=1-2")
        self.assertEqual([result["how"] for result in status["results"]], ["rechecked"] * len(SIZES))

    def test_results_reach_a_daemon_of_an_earlier_release(self) -> None:
        with as_earlier_release(self.daemon("--device=none")) as server:
            self.assertEqual(self.start_sweep(self.runner(), server).wait(), 0)
        self.assertEqual({size: self.best(size)["perfconfig"] for size in SIZES}, true_winners(SIZES))

    def test_ctrl_c_cancels_the_job_and_keeps_what_was_measured(self) -> None:
        runner = self.runner(quirks={"3 v1:7": "hang", "4 v1:7": "hang"})
        process = self.start_sweep(runner)
        wait_until(lambda: len(runner.asks("hang")) == 4)
        process.send_signal(signal.SIGINT)
        self.assertEqual(json.loads(process.communicate()[0])["state"], "cancelled")
        self.assertEqual((CLUSTER.run("squeue", "--noheader"), self.stored("role = 0")), ("", 2 * (12 + 7)))

    def test_a_detached_job_is_gathered_by_the_same_command(self) -> None:
        runner = self.runner()
        job = json.loads(self.start_sweep(runner, "--detach").communicate()[0])["id"]
        wait_until(lambda: not CLUSTER.run("squeue", "--noheader"))
        # A release without weights submitted a list with repeats as this job.
        status = json.loads(self.start_sweep(runner, *problems([1])).communicate()[0])
        self.assertEqual((status["id"], winners_in(status)), (job, true_winners(SIZES)))
        self.assertEqual(self.stored("role = 2"), len(SIZES))

    def test_failures_are_explained(self) -> None:
        refused = self.tiletune("sweep", "--slurm", *problems([1]), "--", "--partition=absent", status=1)
        self.assertIn("partition", refused.stderr)
        self.assertEqual(list(self.folder.glob("tiletune-slurm-*")), [])
        self.assertIn(
            "not found", self.sweep("--slurm", "--runner=no-such-program", *problems([1]), status=1)["error"]
        )

    def test_a_described_kernel_is_found_from_the_tasks_own_folder(self) -> None:
        shutil.copytree(ROOT / "examples/kernels", self.folder / "kernels")
        self.environment |= {
            "ROCM_PATH": str(Path(TILETUNE).parent / "stand-in-rocm"),
            "HIP_VISIBLE_DEVICES": "0",
        }
        arguments = [
            "--kernel=kernels/rmsnorm.json",
            "--problem=-op rmsnorm -t f32 -rows 1 -width 64",
            "--evals=1",
        ]
        status = self.sweep("--slurm", "--device=hip:0", *arguments, "--", "--array=1", "--chdir=/")
        self.assertEqual([each["config"]["BLOCK"] for each in status["results"]], [256])
