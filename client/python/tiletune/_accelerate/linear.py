"""The linear layer that runs our kernels, and the placing of its weights beside its neighbours'."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor, nn

from .._dispatch import intercepted
from .._linear import linear
from ..operators._define import autocast
from ..operators._layers import are_adjacent, layers
from .eligibility import computed_type, note, why_not_there, why_not_these

_ALIGNMENT = 16


class Linear(nn.Linear):
    """An nn.Linear becomes one by a change of class, so it keeps its parameters, hooks and names."""

    unmeasured = False
    first_row = -1  # Of the weight, in the buffer that it shares with its neighbours.

    def why_not(self, x: Tensor) -> str:
        weight, bias = self.weight, self.bias
        if reason := why_not_these(x, weight, bias):
            return reason
        dtype, device = computed_type(weight), weight.device
        for other in (x, bias):
            if other is not None and (computed_type(other) != dtype or other.device != device):
                return "its operands differ in type or device"
        if weight.dim() != 2 or not weight.is_contiguous() or (bias is not None and bias.dim() != 1):
            return "its weight or bias has an unusual layout"
        return str(why_not_there("gemm", device, dtype, self.unmeasured))

    def forward(self, input: Tensor) -> Tensor:
        reason = self.why_not(input)
        note(self, reason)
        if reason:
            return nn.functional.linear(input, self.weight, self.bias)
        if not intercepted(input):
            return linear(input, self.weight, self.bias)
        x, weight, bias = autocast(input, self.weight, self.bias)
        return layers(x, [weight], [] if bias is None else [bias], self.first_row, None, False, None)


def _move_together(parameters: Sequence[Tensor]) -> None:
    """Each keeps a storage of its own, a slice of the buffer's, so that it is saved and copied as before."""
    if are_adjacent(parameters):
        return
    with torch.inference_mode(parameters[0].is_inference()), torch.no_grad():
        storage, start = torch.cat(parameters).untyped_storage(), 0
        for parameter in parameters:
            own = storage[start : start + parameter.nbytes]
            parameter.data = parameter.new_empty(0).set_(own, 0, parameter.shape)
            start += parameter.nbytes
    if parameters[0].is_cuda:
        torch.cuda.empty_cache()  # The freed blocks are too small for the next buffer.


def join_weights(model: nn.Module) -> None:
    """Lays the weights of a module's layers end to end where they could have the same input."""
    modules = list(model.modules())
    uses = Counter(
        tensor.data_ptr()
        for module in modules
        for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False))
        if not why_not_these(tensor.detach() if type(tensor) is nn.Parameter else tensor)
    )

    def may_move(parameter: Tensor) -> bool:
        return (
            type(parameter) is nn.Parameter
            and parameter.layout == torch.strided
            and parameter.is_contiguous()
            and parameter.nbytes % _ALIGNMENT == 0
            and uses[parameter.data_ptr()] == 1
            and (parameter.is_cuda or not parameter.is_shared())
        )

    moved: set[nn.Module] = set()
    for parent in modules:
        groups: dict[Hashable, list[Linear]] = defaultdict(list)
        for layer in parent.children() if not isinstance(parent, nn.Sequential | nn.ModuleList) else ():
            if not isinstance(layer, Linear) or layer in moved:
                continue
            own = [layer.weight] if layer.bias is None else [layer.weight, layer.bias]
            if all(map(may_move, own)):
                kinds = [(each.shape[1:], each.dtype, each.device, each.is_inference()) for each in own]
                groups[tuple(kinds)].append(layer)
        for group in (group for group in groups.values() if len(group) > 1):
            _move_together([layer.weight for layer in group])
            if group[0].bias is not None:
                _move_together([layer.bias for layer in group])
            row = 0
            for layer in group:
                layer.first_row, row = row, row + layer.weight.shape[0]
            moved.update(group)
