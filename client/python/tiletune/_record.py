"""Writes the gemms and attentions that a running program computes as a list of problems."""

from __future__ import annotations

import contextlib
import os
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import _aten_problems, _plan
from ._plan import Plan

# The operators that multiply matrices, in any namespace.
_MULTIPLIES = re.compile(
    r"(^|_|add|b|ge)mm($|_)|matmul|(^|_)linear($|_)|einsum|tensordot|attention|attn|conv(\d|_|olution)"
    r"|transformer_encoder|^(add)?mv$"
)
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class _Recorder(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.problems: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self.lock = threading.Lock()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """So torch.compile works as it would, and this sees the calls that its code makes."""
        return True

    def count(self, counter: Counter[str], text: str) -> None:
        with self.lock:
            counter[text] += 1

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.name().rpartition("::")[2].partition(".")[0]
        if func.namespace == "tiletune" or not _MULTIPLIES.search(name):
            return func(*args, **kwargs)
        if not isinstance(func, torch._ops.OpOverload):
            self.count(self.left_out, name)
            return func(*args, **kwargs)
        if types:
            return NotImplemented  # A subclass, such as DTensor, comes back with the tensors inside it.
        # In inference mode, operators such as linear arrive before they have chosen a kernel.
        if torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), _COMPOSITE):
            with self:
                return func._op_dk(_COMPOSITE, *args, **kwargs)
        result = func(*args, **kwargs)
        named = dict(zip((each.name for each in func._schema.arguments), args, strict=False)) | kwargs
        try:
            if line := _aten_problems.line_of(f"{func.namespace}.{name}", named, result):
                self.count(self.problems, line)
        except _aten_problems.NoProblem as cause:
            self.count(self.left_out, f"{func.namespace}.{name}{cause}")
        return result

    def text(self) -> str:
        with self.lock:
            notes = [
                f"# Left out, {count} call{'s' * (count > 1)}: {what}\n"
                for what, count in self.left_out.most_common()
            ]
            return "".join(notes + [f"{line} -weight {count}\n" for line, count in self.problems.items()])


_recorders: list[_Recorder] = []


class _CountedLaunch:
    """Stands in for a plan's launch while a recorder runs, so that other launches pay nothing for it."""

    def __init__(self, plan: Plan) -> None:
        self.launch: Callable[..., int] = plan.launch
        self.problem = plan.info.problem

    def __call__(self, *arguments: object) -> int:
        if not (status := self.launch(*arguments)):
            for recorder in tuple(_recorders):
                recorder.count(recorder.problems, self.problem)
        return status


def _set_counted(plan: Plan) -> None:
    if _recorders and not isinstance(plan.launch, _CountedLaunch):
        plan.launch = _CountedLaunch(plan)
    elif not _recorders and isinstance(plan.launch, _CountedLaunch):
        plan.launch = plan.launch.launch


_plan.observers.append(_set_counted)


@contextlib.contextmanager
def record(path: str | os.PathLike[str]) -> Iterator[None]:
    """Writes each gemm and attention that runs inside, PyTorch's or ours, with its count as `-weight`.

    The file is replaced when the block ends, even by an exception. Comments in it count what was left out.
    """
    with open(path, "a"):
        pass  # A bad path should fail before the work.
    path = os.path.abspath(path)
    recorder = _Recorder()
    _recorders.append(recorder)
    try:
        for plan in list(_plan.cache.values()):
            _set_counted(plan)
        with recorder:
            yield
    finally:
        _recorders.remove(recorder)
        for plan in list(_plan.cache.values()):
            _set_counted(plan)
        with open(path, "w", encoding="utf-8") as file:
            file.write(recorder.text())
