"""The decorator, and the path that every call of a decorated kernel takes."""

from __future__ import annotations

import dataclasses
import functools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import triton
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from ._choice import ON_MISS, choose
from ._naming import Subject, build_of, device_of, named_configs, problem_of

Reference = Callable[[dict[str, Any]], Mapping[str, torch.Tensor]]

RETRY_SPACING = 4


@dataclasses.dataclass
class _Provisional:
    """A key that could not be searched yet. Ever fewer of its calls try again, since each try takes time."""

    config: triton.Config
    calls: int = 0
    next_try: int = 1


class Autotuner(triton.runtime.Autotuner):
    """`chosen` says how each problem got its config: known, searched, predicted or first."""

    def __init__(
        self,
        fn: Any,
        *triton_args: Any,
        name: str | None,
        reference: Reference | None,
        tolerance: float | Mapping[str, float] | None,
        workspaces: Sequence[str],
        on_miss: str | None,
        evals: int | None,
        timeout: float,
        **triton_options: Any,
    ) -> None:
        super().__init__(fn, fn.arg_names, *triton_args, **triton_options)
        self.name = name or self.base_fn.__name__
        self.reference = reference
        self.tolerance = tolerance
        self.workspaces = list(workspaces)
        self.on_miss = on_miss
        self.evals = evals
        self.timeout = timeout
        self.chosen: dict[str, str] = {}
        self._provisional: dict[tuple[Any, ...], _Provisional] = {}
        self.kernel = fn  # Under any `triton.heuristics`.
        while self.kernel.fn is not self.base_fn:
            self.kernel = self.kernel.fn
        self.is_interpreted = not isinstance(self.kernel, triton.runtime.JITFunction)
        self._parameters = frozenset(self.arg_names)
        self._check_options()

    def _check_options(self) -> None:
        by_name: Mapping[str, Any] = self.tolerance if isinstance(self.tolerance, Mapping) else {}
        for option, names in (("workspaces", self.workspaces), ("tolerance", by_name)):
            if unknown := [name for name in names if name not in self._parameters]:
                raise ValueError(f"{option} names {unknown[0]!r}, which is no parameter of {self.name}")
        if self.on_miss not in (None, *ON_MISS):
            raise ValueError(f"on_miss must be search or predict, not {self.on_miss!r}")
        if self.reference is not None and not callable(self.reference):
            raise TypeError("reference must be a function")
        tolerances: list[Any] = [*by_name.values()] or [self.tolerance or 0]
        if not all(tolerance >= 0 for tolerance in tolerances):
            raise ValueError(f"tolerance must be at least 0, not {self.tolerance}")
        if self.evals is not None and not (isinstance(self.evals, int) and self.evals > 0):
            raise ValueError(f"evals must be a whole number from 1, not {self.evals}")
        if not 0 < self.timeout <= 3600:
            raise ValueError(f"timeout must be above 0 and at most 3600 seconds, not {self.timeout}")

    def run(self, *args: Any, **kwargs: Any) -> Any:
        named = dict(zip(self.arg_names, args, strict=False))
        if len(self.configs) == 1 and not self.reference:
            return self._launch(self.configs[0], named, args, kwargs)
        given = named | {name: value for name, value in kwargs.items() if name in self._parameters}
        # The same key as Triton's, since programs read and fill `cache`.
        key = (
            *[given[name] for name in self.keys if name in given],
            *[str(value.dtype) for value in given.values() if hasattr(value, "dtype")],
        )
        if (config := self.cache.get(key)) is not None:
            return self._launch(config, named, args, kwargs)
        if provisional := self._provisional.get(key):
            provisional.calls += 1
            if provisional.calls < provisional.next_try:
                return self._launch(provisional.config, named, args, kwargs)
            provisional.next_try *= RETRY_SPACING
        return self._launch_first(key, given, named, args, kwargs)

    def _launch(
        self, config: triton.Config, named: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        self.best_config = config
        options = config.all_kwargs()
        if config.pre_hook is not None:
            config.pre_hook(named | kwargs | options)
        return self.fn.run(*args, **kwargs, **options)

    @functools.cached_property
    def build(self) -> str:
        wrappers, functions = self.fn, [self.reference]
        while wrappers is not self.kernel:
            functions += getattr(wrappers, "values", {}).values()
            wrappers = wrappers.fn
        return build_of(self.kernel, self.configs, filter(None, functions), (self.tolerance, self.workspaces))

    def _launch_first(
        self,
        key: tuple[Any, ...],
        given: dict[str, Any],
        named: dict[str, Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        began, build = time.perf_counter(), self.build  # Pruning may change the configs in place.
        self.nargs: dict[str, Any] | None = named
        try:
            configs = named_configs(self.prune_configs(kwargs))
        finally:
            self.nargs = None
        if conflicts := kwargs.keys() & {name for config in configs.values() for name in config.kwargs}:
            raise ValueError(f"{', '.join(sorted(conflicts))} is given both by the call and by a config")
        device = (
            torch.device("cpu") if self.is_interpreted else torch.device("cuda", torch.cuda.current_device())
        )
        in_order = {name: given[name] for name in self.arg_names if name in given}
        subject = Subject(problem_of(self.name, self.keys, in_order), configs, build, device_of(device))
        choice = choose(self, subject, device, args, kwargs)
        self.chosen[subject.problem] = choice.how
        self.configs_timings = {configs[text]: [time / 1e6] * 3 for text, time in choice.nanoseconds.items()}
        self.bench_time = time.perf_counter() - began

        for config in choice.configs:
            # Triton does this after tuning a key, and a program must not depend on who tuned it.
            if len(self.configs) > 1 and key not in self._provisional:
                self.pre_hook(named | kwargs | config.all_kwargs(), reset_only=True)
            try:
                launched = self._launch(config, named, args, kwargs)
                break
            except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
                if config is choice.configs[-1]:
                    raise
        if choice.is_provisional:
            self._provisional.setdefault(key, _Provisional(config)).config = config
        else:
            self.cache[key] = config
        if triton.knobs.autotuning.print:
            print(f"tiletune: {subject.problem}: {config} ({choice.how}, {self.bench_time:.2f} s)")
        return launched


def autotune(
    configs: Sequence[triton.Config],
    key: Sequence[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Callable[..., object] | None = None,
    post_hook: Callable[..., object] | None = None,
    warmup: int | None = None,
    rep: int | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., object] | None = None,
    cache_results: bool = False,
    *,
    name: str | None = None,
    reference: Reference | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    workspaces: Sequence[str] = (),
    on_miss: str | None = None,
    evals: int | None = None,
    timeout: float = 60,
) -> Callable[[Any], Autotuner]:
    """Takes the arguments of `triton.autotune`. Those from `warmup` to `cache_results` have no effect.

    name: the operation under which results are stored, by default the kernel's name.
    reference: takes copies of the arguments by name, and returns the right values of outputs by name.
    tolerance: how far an output may be off, as a share of its size plus the typical size. A dict gives it
        by name.
    workspaces: the tensors whose contents may differ from config to config.
    on_miss: `search` or `predict`, for a key with no stored winner. The default is in TILETUNE_ON_MISS.
    evals: how many configs a search tries.
    timeout: the seconds that one compilation or launch may take.
    """

    def decorate(fn: Any) -> Autotuner:
        return Autotuner(
            fn,
            *(configs, key, reset_to_zero, restore_value),
            pre_hook=pre_hook,
            post_hook=post_hook,
            prune_configs_by=prune_configs_by,
            name=name,
            reference=reference,
            tolerance=tolerance,
            workspaces=workspaces,
            on_miss=on_miss,
            evals=evals,
            timeout=timeout,
        )

    return decorate
