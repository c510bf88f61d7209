"""One call of a kernel: what each config would launch, and the program's own functions run on copies."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
import triton

from ._arguments import Arguments, loads
from ._compare import bits_of, difference, poison, tolerance_for

if TYPE_CHECKING:
    from ._autotuner import Autotuner


class Plan(NamedTuple):
    """The arguments that reach the kernel itself, past any `triton.heuristics`."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    values: dict[str, Any]  # By parameter, with the defaults.
    grid: tuple[int, ...]


class Changes(NamedTuple):
    """What the hooks did to the tensors."""

    zeroed: frozenset[int]
    zeroed_by_config: frozenset[int]
    storages: dict[int, torch.Tensor]  # Those that changed in any other way.


class _Recorder:
    def run(self, *args: Any, **kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return args, kwargs


def _with_recorder(wrapper: Any, kernel: Any) -> Any:
    if wrapper is kernel:
        return _Recorder()
    outer = copy.copy(wrapper)
    outer.fn = _with_recorder(wrapper.fn, kernel)
    return outer


class Call:
    def __init__(
        self,
        tuner: Autotuner,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        configs: Iterable[triton.Config],
    ) -> None:
        self.tuner = tuner
        self._grid = kwargs["grid"]
        given = args, {name: value for name, value in kwargs.items() if name not in ("grid", "warmup")}
        self.arguments = Arguments((given, [config.kwargs for config in configs]))
        self._given = self.arguments.dumps(given)
        self._recorder = _with_recorder(tuner.fn, tuner.kernel)
        self._signature = inspect.signature(tuner.base_fn)

        self.views_by_name: dict[str, list[int]] = {}
        self.names = ["a config's tensor"] * len(self.arguments.tensors)
        numbers = {id(tensor): number for number, tensor in enumerate(self.arguments.tensors)}
        for name, value in reversed(self._named(*given).items()):
            self.views_by_name[name] = [numbers[id(tensor)] for tensor in Arguments(value).tensors]
            for view in self.views_by_name[name]:
                self.names[view] = name

    def close(self) -> None:
        """Lets go of all tensors. A search's objects refer to each other, so they are collected late."""
        for owner in (self.arguments, self):
            vars(owner).clear()

    def views_of(self, names: Iterable[str]) -> frozenset[int]:
        return frozenset(view for name in names for view in self.views_by_name.get(name, ()))

    def tolerances(self) -> dict[int, float]:
        """A single number is for the floating-point tensors."""
        given = self.tuner.tolerance
        if isinstance(given, Mapping):
            return {view: tolerance for name, tolerance in given.items() for view in self.views_of([name])}
        floats = (index for index, view in enumerate(self.arguments.views) if view.dtype.is_floating_point)
        return {} if given is None else dict.fromkeys(floats, given)

    def plan(self, config: triton.Config) -> Plan:
        """A config's hook runs first, since it may set a descriptor's block shape."""
        args, kwargs = self._on(self._copies if config.pre_hook else self.arguments.tensors)
        kwargs |= config.all_kwargs()
        if config.pre_hook:
            config.pre_hook(self._named(args, kwargs))
        args, kwargs = self._recorder.run(*args, grid=self._grid, warmup=False, **kwargs)
        grid, _ = kwargs.pop("grid"), kwargs.pop("warmup")
        parameters = {name: value for name, value in kwargs.items() if name in self._signature.parameters}
        bound = self._signature.bind(*args, **parameters)
        bound.apply_defaults()
        values = dict(bound.arguments)
        sizes = tuple(map(int, grid(values) if callable(grid) else grid))
        return Plan(args, kwargs, values, sizes + (1,) * (3 - len(sizes)))

    def run_hooks(self, config: triton.Config, poisoned: frozenset[int]) -> Changes:
        """Runs them as Triton does before a trial launch. `end_hooks` must follow."""
        if not (config.pre_hook or self.tuner.user_defined_pre_hook):
            return Changes(self.views_of(self.tuner.reset_to_zero), frozenset(), {})
        named = self._fresh_copies(poisoned) | config.all_kwargs()
        before = [storage.clone() for storage in self._copied_storages]
        if config.pre_hook:
            config.pre_hook(named)
        by_config = self._newly_zeroed(before)
        if self.tuner.user_defined_pre_hook:
            self.tuner.pre_hook(named)
        else:
            self._reset_to_zero()
        zeroed = self._newly_zeroed(before)
        pairs = enumerate(zip(self._copied_storages, before, strict=True))
        others = {index: now for index, (now, earlier) in pairs if not torch.equal(now, earlier)}
        if any(not self._is_zero(view) for view in by_config):  # The second hook wrote over the zeros.
            by_config = frozenset()
        return Changes(zeroed, by_config, others)

    def end_hooks(self, config: triton.Config, exception: Exception | None) -> None:
        if self.tuner.user_defined_post_hook:
            self.tuner.post_hook(
                self._named(*self._on(self._copies)) | config.all_kwargs(), exception=exception
            )

    def reference_results(self) -> tuple[dict[int, torch.Tensor], frozenset[int]]:
        """The reference function's results by view, and the views whose earlier contents do not matter."""
        results = self._run_reference(frozenset())
        types = {view.dtype for view in self.arguments.views}
        overwritten = set()
        for view in results.keys() - self.views_of(self.tuner.restore_value):
            if results[view].dtype.is_floating_point:  # Poisoned indices could crash the program itself.
                again = self._run_reference(frozenset({view}))
                if not any(
                    difference(again[one], result, tolerance_for(result.dtype, types))
                    for one, result in results.items()
                ):
                    overwritten.add(view)
        return results, frozenset(overwritten)

    def _run_reference(self, poisoned: frozenset[int]) -> dict[int, torch.Tensor]:
        named = self._fresh_copies(poisoned)
        self._reset_to_zero()
        assert self.tuner.reference
        with torch.no_grad():
            returned = self.tuner.reference(named)
        if not isinstance(returned, Mapping) or not returned:
            raise TypeError("reference must return a dict from the outputs' names to their right values")
        results = {}
        for name, result in returned.items():
            if len(self.views_by_name.get(name, ())) != 1:
                raise ValueError(f"reference returned {name!r}, which is not one of the kernel's tensors")
            (view,) = self.views_by_name[name]
            output = self._copies[view]
            if not isinstance(result, torch.Tensor) or result.shape != output.shape:
                found = list(result.shape) if isinstance(result, torch.Tensor) else type(result).__name__
                raise ValueError(f"reference gave {name} as {found}, and its shape is {list(output.shape)}")
            compact = tuple(slice(size) for size in self.arguments.views[view].compact().shape)
            results[view] = result[compact].to(output.device, output.dtype).clone().contiguous()
        return results

    def _named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(self.tuner.arg_names, args, strict=False)) | kwargs

    def _on(self, tensors: list[torch.Tensor]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args, kwargs = loads(self._given, tensors, self.arguments.objects)
        return args, kwargs

    @functools.cached_property
    def _copied_storages(self) -> list[torch.Tensor]:
        return [storage.clone() for storage in self.arguments.storages]

    @functools.cached_property
    def _copies(self) -> list[torch.Tensor]:
        copies = [view.of(self._copied_storages) for view in self.arguments.views]
        self.arguments.add_aliases(copies)
        return copies

    def _fresh_copies(self, poisoned: frozenset[int]) -> dict[str, Any]:
        for copied, storage in zip(self._copied_storages, self.arguments.storages, strict=True):
            copied.copy_(storage)
        for view in poisoned:
            poison(self.arguments.views[view].compact().of(self._copied_storages))
        return self._named(*self._on(self._copies))

    def _reset_to_zero(self) -> None:
        for view in self.views_of(self.tuner.reset_to_zero):
            bits_of(self._copies[view]).zero_()

    def _is_zero(self, view: int) -> bool:
        return not bits_of(self._copies[view]).any()

    def _newly_zeroed(self, before: list[torch.Tensor]) -> frozenset[int]:
        """The views that are zero now and were not `before`, where they are then zeroed too."""
        zeroed = set()
        for index, view in enumerate(self.arguments.views):
            earlier = bits_of(view.compact().of(before))
            if self._is_zero(index) and earlier.any():
                earlier.zero_()
                zeroed.add(index)
        return frozenset(zeroed)
