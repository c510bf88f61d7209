"""A pass of Inductor that folds what follows accelerated layers into their gemms.

It runs on the graph after functionalization, where nothing is changed in place and a value that anything else
needs, such as a hook or a backward pass, has a second user.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._inductor import config
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch._inductor.pattern_matcher import fwd_only, stable_topological_sort
from torch._subclasses import FakeTensorMode
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from ..operators._gradients import ACTIVATIONS
from ..operators._layers import layers
from .constant_masks import drop_constant_masks

aten = torch.ops.aten
_CONVERT = torch.ops.prims.convert_element_type.default
_MOST_ACTIVATION_NODES = 16


class _Layers(NamedTuple):
    """The operator's arguments."""

    x: Node
    weights: list[Node]
    biases: list[Node]
    first_row: int
    activation: str | None
    gated: bool
    residual: Node | None

    @property
    def rows(self) -> Any:
        return sum(_value(weight).shape[0] for weight in self.weights)

    @property
    def is_plain(self) -> bool:
        return self.activation is None and not self.gated and self.residual is None

    def is_followed_by(self, other: _Layers) -> bool:
        parameters = (*self.weights, *self.biases, *other.weights, *other.biases)
        return (
            self.x is other.x
            and self.first_row >= 0
            and statically_known_true(other.first_row == self.first_row + self.rows)
            and bool(self.biases) == bool(other.biases)
            and all(parameter.op in ("placeholder", "get_attr") for parameter in parameters)
        )

    def joined(self, other: _Layers) -> _Layers:
        return self._replace(weights=[*self.weights, *other.weights], biases=[*self.biases, *other.biases])


def _value(node: Node) -> Any:
    return node.meta["val"]


def _nodes(graph: Graph, target: object) -> list[Node]:
    return list(graph.find_nodes(op="call_function", target=target))


def _only_for_its_user(node: object) -> _Layers | None:
    is_ours = isinstance(node, Node) and node.target is layers and len(node.users) == 1
    return _Layers(*node.args) if is_ours else None  # type: ignore[attr-defined]


def _insert(before: Node, target: Any, *arguments: Any) -> Node:
    with before.graph.inserting_before(before):
        node = before.graph.call_function(target, arguments)
    with _value(before).fake_mode:
        node.meta["val"] = target(*torch.fx.map_arg(arguments, _value))
    return node


def _erase_unused(node: Node) -> None:
    if node.op == "call_function" and not node.users and not node._erased:
        inputs = node.all_input_nodes
        node.graph.erase_node(node)
        for each in inputs:
            _erase_unused(each)


def _replace(node: Node, target: Any, *arguments: Any) -> None:
    node.replace_all_uses_with(_insert(node, target, *arguments))
    _erase_unused(node)


def _is_laid_out_alike(first: Node, second: Node) -> bool:
    a, b = _value(first), _value(second)
    return (
        isinstance(a, Tensor)
        and isinstance(b, Tensor)
        and (a.dtype, a.device, a.dim()) == (b.dtype, b.device, b.dim())
        and statically_known_true(sym_eq(tuple(a.shape), tuple(b.shape)))
        and all(
            statically_known_true(size == 1) or statically_known_true(left == right)
            for size, left, right in zip(a.shape, a.stride(), b.stride(), strict=True)
        )
    )


def _formulas(source: Node) -> dict[Node, Hashable]:
    """Of the nearest nodes that are functions of `source` alone. Conversions that lose nothing don't show."""
    exact = (torch.float32, _value(source).dtype)
    formulas: dict[Node, Hashable] = {source: "x"}
    queue = list(source.users)
    while queue and len(formulas) <= _MOST_ACTIVATION_NODES:
        node = queue.pop(0)
        if node in formulas or any(each not in formulas for each in node.all_input_nodes):
            continue
        if node.target is _CONVERT and node.args[1] in exact:
            formulas[node] = formulas[node.args[0]]
        elif torch.Tag.pointwise in getattr(node.target, "tags", ()):
            formulas[node] = (node.target, torch.fx.map_arg((node.args, node.kwargs), formulas.get))
        else:
            continue
        queue += node.users
    return formulas


def _spelled_out_gelu(x: Tensor) -> Tensor:
    """As GPT-2 and its descendants write it."""
    return 0.5 * x * (1.0 + torch.tanh(math.sqrt(2.0 / math.pi) * (x + 0.044715 * torch.pow(x, 3.0))))


@functools.cache
def _activation_names() -> dict[Hashable, str]:
    """By formula. They are traced, as each release of PyTorch decomposes them in its own way."""
    names = {}
    for name, function in (*ACTIVATIONS.items(), ("gelu_tanh", _spelled_out_gelu)):
        with torch._guards.detect_fake_mode() or FakeTensorMode():
            graph = fwd_only(lambda x: function(x), [torch.empty(2)]).graph  # noqa: B023
        source = graph.find_nodes(op="placeholder")[0]
        names[_formulas(source)[graph.output_node().all_input_nodes[0]]] = name
    return names


def _ancestors(node: Node, source: Node) -> set[Node]:
    parents = [] if node is source else node.all_input_nodes
    return set(parents).union(*(_ancestors(parent, source) for parent in parents))


def _activation_of(source: Node) -> tuple[str, Node] | None:
    """The activation that is the only use of `source`, and its result."""
    for result, formula in _formulas(source).items():
        if formula in _activation_names() and _value(result).dtype == _value(source).dtype:
            steps = _ancestors(result, source)
            if all(user is result or user in steps for step in steps for user in step.users):
                return _activation_names()[formula], result
    return None


def _fuse_activations(graph: Graph) -> None:
    for node in _nodes(graph, layers):
        call = _Layers(*node.args)
        if call.is_plain and (found := _activation_of(node)):
            _replace(found[1], layers, *call._replace(activation=found[0]))


def _fuse_gates_of_two_layers(graph: Graph) -> None:
    for product in _nodes(graph, aten.mul.Tensor):
        factors = [_only_for_its_user(factor) for factor in product.args]
        for gate, up in (factors, factors[::-1]):
            if gate is None or up is None or not up.is_plain or not gate._replace(activation=None).is_plain:
                continue
            if gate.is_followed_by(up) and _is_laid_out_alike(*product.args):
                _replace(product, layers, *gate.joined(up)._replace(gated=True))
                break


def _fuse_gates_of_one_layer(graph: Graph) -> None:
    for split in _nodes(graph, aten.split.Tensor):
        call = _only_for_its_user(split.args[0])
        halves = {user.args[1]: user for user in split.users if user.target is operator.getitem}
        if call is None or not call.is_plain or len(split.users) != 2 or set(halves) != {0, 1}:
            continue
        found = _activation_of(halves[0])
        if found is None or len(halves[1].users) != 1 or set(found[1].users) != set(halves[1].users):
            continue
        (product,) = halves[1].users
        fused = _insert(split.args[0], layers, *call._replace(activation=found[0], gated=True))
        are_halves = all(statically_known_true(2 * _value(h).shape[-1] == call.rows) for h in halves.values())
        if product.target is aten.mul.Tensor and are_halves and _is_laid_out_alike(fused, product):
            product.replace_all_uses_with(fused)
            _erase_unused(product)
        _erase_unused(fused)


def _is_widened_for_layer_norm(node: Node) -> bool:
    widened = (user for user in node.users if user.target is _CONVERT)
    return any(user.target is aten.var_mean.correction for each in widened for user in each.users)


def _fuse_residuals(graph: Graph) -> None:
    for total in _nodes(graph, aten.add.Tensor):
        # Inductor adds inside the norm's kernel, which spares the sum a rounding.
        if total.kwargs or _is_widened_for_layer_norm(total):
            continue
        for term, residual in (total.args, total.args[::-1]):
            call = _only_for_its_user(term)
            if call is None or call.residual is not None or not isinstance(residual, Node):
                continue
            if residual is not term and all(_is_laid_out_alike(term, each) for each in (residual, total)):
                _replace(total, layers, *call._replace(residual=residual))
                break


def _counts_on_strides(node: Node) -> bool:
    for user in node.users:
        if "as_strided" in str(user.target) or user.target is aten.view.dtype:
            return True
        is_view = user.target is operator.getitem or getattr(user.target, "is_view", False)
        if is_view and _counts_on_strides(user):
            return True
    return False


def _join_layers_of_one_input(graph: Graph) -> None:
    """Such as an attention's three projections. Each then is a slice of the one gemm's columns."""
    calls = {node: _Layers(*node.args) for node in _nodes(graph, layers)}
    runs: list[list[Node]] = []
    for node, call in sorted(calls.items(), key=lambda item: (item[1].x.name, item[1].first_row)):
        if not call.is_plain or _counts_on_strides(node):
            continue
        if runs and calls[runs[-1][-1]].is_followed_by(call):
            runs[-1].append(node)
        else:
            runs.append([node])
    for run in (run for run in runs if len(run) > 1):
        # The arguments are read again, as the input may have become a slice of an earlier run.
        call = functools.reduce(_Layers.joined, (_Layers(*node.args) for node in run))
        joined = _insert(run[0], layers, *call)
        start = 0
        for node in run:
            _replace(node, aten.slice.Tensor, joined, -1, start, start + calls[node].rows)
            start += calls[node].rows


def hash_of_sources() -> bytes:
    return bytes(get_hash_for_files(tuple(sorted(map(str, Path(__file__).parents[1].glob("*/*.py"))))))


class _Fusion(CustomGraphPass):
    def __init__(self, earlier: list[Callable[[Graph], None]]) -> None:
        self.earlier = earlier

    def __call__(self, graph: Graph) -> None:
        for other in self.earlier:
            other(graph)
        drop_constant_masks(graph)
        if _nodes(graph, layers):
            _fuse_activations(graph)
            _fuse_gates_of_two_layers(graph)
            _fuse_gates_of_one_layer(graph)
            _fuse_residuals(graph)
            _join_layers_of_one_input(graph)
            stable_topological_sort(graph)

    def uuid(self) -> Hashable:
        """For Inductor's caches, which None turns off."""
        others = [other.uuid() if isinstance(other, CustomGraphPass) else None for other in self.earlier]
        return None if None in others else (hash_of_sources(), *others)


def install() -> None:
    """Keeps the pass that the program has installed there."""
    earlier = config.post_grad_custom_pre_pass
    if isinstance(earlier, (list, tuple)):
        if not any(isinstance(other, _Fusion) for other in earlier):
            config.post_grad_custom_pre_pass = [*earlier, _Fusion([])]
    elif not isinstance(earlier, _Fusion):
        config.post_grad_custom_pre_pass = _Fusion([] if earlier is None else [earlier])
