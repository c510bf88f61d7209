"""The models that the benchmarks run: transformers' own, with random weights and fewer layers."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LARGE_ENCODER = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
LLAMA_3_8B = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 8192,
}

Step = Callable[[], Tensor]


class Case(NamedTuple):
    model: nn.Module
    # Binds a model like this one, of any type, to the case's inputs.
    step_of: Callable[[Any], Step]
    needs_mask: bool = False


def _built(kind: Any, config: Any) -> nn.Module:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        return kind.from_config(config, dtype=torch.bfloat16).eval()


def llama(layers: int) -> nn.Module:
    config = transformers.LlamaConfig(num_hidden_layers=layers, **LLAMA_3_8B)
    return _built(transformers.AutoModelForCausalLM, config)


def twin(model: nn.Module) -> nn.Module:
    """Another model with the same parameters."""
    return copy.deepcopy(model, {id(parameter): parameter for parameter in model.parameters()})


def tokens(model: nn.Module, batch: int, length: int) -> Tensor:
    return torch.randint(model.config.vocab_size, (batch, length), device=DEVICE)


def prefill(layers: int, length: int) -> Case:
    """One prompt, to the last token's logits."""
    model = llama(layers)
    prompt = tokens(model, 1, length)
    return Case(model, lambda each: lambda: each(prompt, logits_to_keep=1).logits)


def decode(layers: int, batch: int, context: int) -> Case:
    """The step that fills the last place of a static cache."""
    model = llama(layers)
    latest, position = tokens(model, batch, 1), torch.tensor(context - 1, device=DEVICE)
    shape = (2, batch, model.config.num_key_value_heads, context - 1, model.config.head_dim)

    def step_of(each: Any) -> Step:
        cache = transformers.StaticCache(each.config, max_cache_len=context)
        torch.manual_seed(1)
        for layer in range(layers):
            cache.update(*torch.randn(shape, device=DEVICE, dtype=torch.bfloat16).to(each.dtype), layer)

        def step() -> Tensor:
            for layer in cache.layers:
                layer.cumulative_length.copy_(position)
            return each(latest, past_key_values=cache).logits

        return step

    return Case(model, step_of)


def vit(layers: int, batch: int) -> Case:
    model = _built(transformers.AutoModel, transformers.ViTConfig(num_hidden_layers=layers, **LARGE_ENCODER))
    images = torch.randn(batch, 3, 224, 224, device=DEVICE, dtype=torch.bfloat16)
    return Case(model, lambda each: lambda: each(images).last_hidden_state)


def bert(layers: int, batch: int, length: int, *, padded: bool) -> Case:
    model = _built(transformers.AutoModel, transformers.BertConfig(num_hidden_layers=layers, **LARGE_ENCODER))
    text = tokens(model, batch, length)
    lengths = torch.randint(length // 2, length + 1, (batch, 1), device=DEVICE)
    mask = torch.arange(length, device=DEVICE) < lengths if padded else None
    return Case(model, lambda each: lambda: each(text, attention_mask=mask).last_hidden_state, padded)
