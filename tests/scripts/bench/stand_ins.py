"""A GPU and a cuBLASLt for the race's tests. They compute on the CPU, and their clock is invented."""

import ctypes
from types import SimpleNamespace

import torch

SPACER_MICROSECONDS = 50.0


class Gpu:
    """Work is charged to the graph that is being captured, or else to the clock."""

    def __init__(self):
        self.clock = 0.0
        self.captured = None
        self.faulted = False
        self.properties = SimpleNamespace(
            name="Stand-in", gcnArchName="gfx942:sramecc+:xnack-", L2_cache_size=1, multi_processor_count=1
        )

    def charge(self, microseconds):
        if self.captured is None:
            self.clock += microseconds
        else:
            self.captured.cost += microseconds

    def charging(self, function, microseconds):
        def charged(*arguments, **options):
            self.charge(microseconds() if callable(microseconds) else microseconds)
            return function(*arguments, **options)

        return charged

    def synchronize(self):
        if self.faulted:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")

    def event(self, enable_timing):
        event = SimpleNamespace(synchronize=self.synchronize)
        event.record = lambda: setattr(event, "time", self.clock)
        event.elapsed_time = lambda stop: (stop.time - event.time) / 1000
        return event

    def graph(self):
        graph = SimpleNamespace(cost=0.0)
        graph.capture_begin = lambda **_: setattr(self, "captured", graph)
        graph.capture_end = lambda: setattr(self, "captured", None)
        graph.replay = lambda: self.charge(graph.cost)
        return graph

    def replacements(self):
        """What to patch: an owner, a name and a value."""
        for name in ("set_device", "set_stream", "Stream", "empty_cache"):
            yield torch.cuda, name, lambda *_: None
        yield torch.cuda, "synchronize", self.synchronize
        yield torch.cuda, "Event", self.event
        yield torch.cuda, "CUDAGraph", self.graph
        yield torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=0)
        yield torch.cuda, "get_device_properties", lambda _: self.properties
        yield torch.Tensor, "add_", self.charging(torch.Tensor.add_, SPACER_MICROSECONDS)


DTYPES = {0: torch.float32, 2: torch.float16, 3: torch.int8, 10: torch.int32, 14: torch.bfloat16}
DTYPES[28] = torch.float8_e4m3fn


def memory(address, dtype, *shape):
    size = torch.Size(shape).numel() * dtype.itemsize
    return torch.frombuffer((ctypes.c_char * size).from_address(address), dtype=dtype).view(shape)


class CublasLt:
    """Reads its operands from their addresses, as NVIDIA's manual describes them.

    Algorithm i takes times[i]. Those in `idle` write nothing, and those in `faulty` ruin the GPU.
    """

    def __init__(self, gpu, times):
        self.gpu, self.times = gpu, times
        self.idle, self.faulty = set(), set()
        self.objects = [None]

    def create(self, created, *arguments):
        created._obj.value = len(self.objects)
        self.objects.append({"arguments": [getattr(each, "value", each) for each in arguments]})

    def set_attribute(self, owner, attribute, value, size):
        self.objects[owner.value][attribute] = value._obj.value

    def __getattr__(self, name):
        return self.create if name.endswith("Create") else self.set_attribute

    def cublasLtMatmulAlgoGetHeuristic(self, *arguments):
        wanted, results, count = arguments[7:]
        count._obj.value = min(wanted, len(self.times))
        for index in range(count._obj.value):
            results[index].algo[0] = index

    def matrix(self, address, layout, transposed=False):
        layout = self.objects[layout.value]
        dtype, rows, columns, leading = layout["arguments"]
        assert leading == rows and layout.get(6, rows * columns) == rows * columns
        stored = memory(address.value, DTYPES[dtype], layout.get(5, 1), columns, rows)
        return stored if transposed else stored.mT

    @staticmethod
    def scales(address, mode, outer, k):
        """One for each element of an operand of [outer, k]."""
        blocks = -(-k // 128)
        if address is None:
            return 1
        if mode in (0, 3):
            return memory(address, torch.float32, outer if mode == 3 else 1, 1)
        if mode == 4:
            return memory(address, torch.float32, blocks, outer).T.repeat_interleave(128, 1)[:, :k]
        grid = memory(address, torch.float32, -(-outer // 128), -(-blocks // 4) * 4)
        return grid.repeat_interleave(128, 0).repeat_interleave(128, 1)[:outer, :k]

    def cublasLtMatmul(self, _, desc, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout, *rest):
        algorithm = rest[0]._obj[0]
        self.gpu.charge(self.times[algorithm])
        self.gpu.faulted |= algorithm in self.faulty
        if algorithm in self.idle or self.gpu.captured:
            return
        desc = self.objects[desc.value]
        a, b = self.matrix(a, a_layout, desc[3]).double(), self.matrix(b, b_layout, desc[4]).double()
        a = a * self.scales(desc.get(17), desc.get(31, 0), *a.shape[1:])
        b = (b.mT * self.scales(desc.get(18), desc.get(32, 0), *b.mT.shape[1:])).mT
        d = self.matrix(d, d_layout)
        result = alpha._obj.value * a @ b + beta._obj.value * self.matrix(c, c_layout).double()
        epilogue = desc.get(7, 1)
        if epilogue & 4:
            result = result + memory(desc[8], d.dtype, d.shape[1], 1)
        if epilogue & 2:
            result = result.relu()
        if epilogue & 32:
            result = torch.nn.functional.gelu(result, approximate="tanh")
        d.copy_(result)
