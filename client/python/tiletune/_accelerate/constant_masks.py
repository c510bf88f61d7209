"""Drops an attention's mask where a compiled graph builds it from nothing, and it is causal or hides no key.

transformers builds such masks whenever it is traced, as it cannot then look at a tensor's values.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, Node

from ..operators._attention import Dense, dense_operator, split


def _is_repeatable(node: Node) -> bool:
    target = node.target
    return (
        isinstance(target, torch._ops.OpOverload)
        and target.namespace in ("aten", "prims")
        and not node.is_impure()
        and not any(word in target.name() for word in ("empty", "rand", "seed"))
    )


def _constant_value(mask: Node) -> Tensor | None:
    needed, queue = {mask}, [mask]
    while queue:
        node = queue.pop()
        if not _is_repeatable(node):
            return None
        queue += [each for each in node.all_input_nodes if each not in needed]
        needed.update(node.all_input_nodes)
    values: dict[Node, Any] = {}
    for node in mask.graph.nodes:
        if node in needed:
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.get)
            values[node] = node.target(*args, **kwargs)
    return values[mask]


def _pattern(mask: Node, queries: int, keys: int) -> str | None:
    with unset_fake_temporarily():
        if (value := _constant_value(mask)) is None:
            return None
        if value.all():
            return "whole"
        causal = value.new_ones(queries, keys).tril(keys - queries)
        return "causal" if (value == causal).all() else None


def drop_constant_masks(graph: Graph) -> None:
    pattern_of = functools.cache(_pattern)
    for node in graph.find_nodes(op="call_function", target=dense_operator):
        first, options = split(node.args)
        call = Dense(*first)
        # Only an accelerated model's calls store tokens first. Any other keeps the kernel that it asks for.
        is_simple = not options.causal and options.sliding_window is None and call.key_lengths is None
        if call.mask is None or not call.tokens_first or not is_simple:
            continue
        queries, keys = (each.meta["val"].shape[2] for each in (call.q, call.k))
        if not isinstance(queries, int) or not isinstance(keys, int):
            continue
        if pattern := pattern_of(call.mask, queries, keys):
            align = "bottom" if pattern == "causal" and queries != keys else "top"
            call = call._replace(mask=None, causal_align=align)
            node.args = (*call, *options._replace(causal=pattern == "causal"))
