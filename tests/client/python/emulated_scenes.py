"""Programs that use an emulated GPU. background_test.py runs each in a process of its own."""

import ctypes
import os
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import tiletune
from tiletune._library import ATTENTION_ARGS, GEMM_ARGS, AttentionDesc, GemmDesc, TensorDesc
from tiletune._plan import AttentionPlan, Placement, Plan

F32 = TensorDesc(type=1)
DEPTH, HEAD = 16, 16
# The first size of each operation, and one whose best kernel is another.
FIRST_SIZE, NEW_SIZE = 8, 96
FIRST_QUERIES, NEW_QUERIES, KEYS = 1, 200, 40
FIRST_PROBLEMS = f"""
-t f32 -transA false -transB false -m {FIRST_SIZE} -n {FIRST_SIZE} -k {DEPTH}
-t f32 -transQ false -transK true -transV false -transO false -seq_len_q {FIRST_QUERIES} -seq_len_k {KEYS} \
-head_dim_qk {HEAD} -head_dim_v {HEAD}
"""

hold = Path(os.environ.get("STAND_IN_HOLD", ""))
deterministic = threading.Event()
placement = Placement("hip:1", int, object, deterministic.is_set)


def filled(count, value):
    memory = (ctypes.c_float * (count + 4))(*[value] * (count + 4))
    return (ctypes.c_float * count).from_buffer(memory, -ctypes.addressof(memory) % 16)


class Gemm:
    def __init__(self, size):
        self.size = size
        self.plan = Plan(GemmDesc(g=1, m=size, n=size, k=DEPTH, a=F32, b=F32, d=F32), None, placement)

    def run(self, stream=0):
        twos, out = filled(self.size * DEPTH, 2), filled(self.size**2, 0)
        a, d = map(ctypes.addressof, (twos, out))
        assert (
            self.plan.launch(self.plan.handle, GEMM_ARGS.pack(GEMM_ARGS.size, 1, 0, stream, a, a, 0, d, 0, 0))
            == 0
        )
        assert set(out) == {4 * DEPTH}


class Attention:
    def __init__(self, queries):
        self.queries = queries
        desc = AttentionDesc(g=1, heads_q=1, heads_kv=1, seq_q=queries, seq_k=KEYS, dim_qk=HEAD, dim_v=HEAD)
        desc.q = desc.k = desc.v = desc.out = F32
        self.plan = AttentionPlan(desc, None, placement)

    def run(self):
        twos, out = filled(max(KEYS, self.queries) * HEAD, 2), filled(self.queries * HEAD, 0)
        q, o = map(ctypes.addressof, (twos, out))
        size = ATTENTION_ARGS.size + len(self.plan.tail)
        args = ATTENTION_ARGS.pack(size, 0, 0, q, q, q, o, *[0] * 7) + self.plan.tail
        assert self.plan.launch(self.plan.handle, args) == 0
        assert all(abs(value - 2) < 1e-5 for value in out)


def stand_in(call):
    return call.plan._text("stand_in")


def first_sizes():
    calls = Gemm(FIRST_SIZE), Attention(FIRST_QUERIES)
    for call in calls:
        call.run()
    return calls


def start_holding():
    tiletune.background_compile(True)
    calls = first_sizes()
    hold.touch()
    return calls


def new_sizes_run_while_nothing_can_compile():
    for first, new in zip(start_holding(), (Gemm(NEW_SIZE), Attention(NEW_QUERIES)), strict=True):
        new.run()
        assert stand_in(new) == first.plan.info.perfconfig != new.plan.info.perfconfig
    os._exit(0)


def capturing_stream():
    hip, stream = ctypes.CDLL(f"{os.environ['ROCM_PATH']}/lib/libamdhip64.so"), ctypes.c_void_p()
    assert hip.hipSetDevice(1) == hip.hipStreamCreateWithFlags(ctypes.byref(stream), 0) == 0
    assert hip.hipStreamBeginCapture(stream, 0) == 0
    return stream.value


def who_waits_for_the_final_kernel():
    start_holding()
    free, captured, exact = (Gemm(NEW_SIZE) for _ in range(3))
    assert stand_in(captured) and stand_in(exact)
    stream = capturing_stream()
    free.run()
    finished = []

    def start(name, work):
        thread = threading.Thread(target=lambda: (work(), finished.append(name)))
        thread.start()
        thread.join(0.3)
        return thread

    threads = [start("captured", lambda: captured.run(stream))]
    deterministic.set()
    threads.append(start("deterministic", exact.run))
    deterministic.clear()
    assert stand_in(free) and not finished, finished

    hold.unlink()
    for thread in threads:
        thread.join()
    assert len(finished) == 2 and not stand_in(captured) and not stand_in(exact)
    while stand_in(free):
        time.sleep(0.01)
    hold.touch()
    free.run()
    assert not stand_in(Gemm(NEW_SIZE))


def fork_and_exit_while_compiling():
    start_holding()
    assert stand_in(Gemm(NEW_SIZE))
    time.sleep(0.2)
    # Not a thread, which Python would wait for at exit, and stop during a fork.
    subprocess.Popen(["sh", "-c", 'sleep 0.3; rm "$STAND_IN_HOLD"'])
    if sys.argv[2] == "fork":
        if (child := os.fork()) == 0:
            assert tiletune.best("-t f16 -g 1 -m 64 -n 64 -k 64", "sm_90").perfconfig
            sys.exit(7)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
        os._exit(0)


def off_by_default():
    first_sizes()
    hold.touch()
    thread = threading.Thread(target=Gemm, args=(NEW_SIZE,))
    thread.start()
    thread.join(0.3)
    os._exit(0 if thread.is_alive() else 1)


if __name__ == "__main__":
    try:
        globals()[sys.argv[1]]()
    except Exception:
        traceback.print_exc()
        os._exit(1)  # An orderly exit would wait for the compiler that is held.
