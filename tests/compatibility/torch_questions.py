"""Questions for the calls that take PyTorch's tensors. They share a program, as PyTorch is slow to import."""

from session import Json

PROGRAM = """
import json, pathlib, tiletune, tiletune.operators, torch
from torch import nn

torch.manual_seed(0)
torch.set_grad_enabled(False)
seen = {}

def ints(*values):
    return torch.tensor(values, dtype=torch.int32)

def close(got, expected):
    return got.shape == expected.shape and torch.allclose(got.float(), expected, atol=0.01)

def reference(q, k, v, mask=None, softcap=None, sinks=None):
    'One sequence as [tokens, heads, dimension], with one head of keys. It is causal unless there is a mask.'
    scores = torch.einsum("qhd,kd->hqk", q.float(), k[:, 0].float()) / q.shape[2] ** 0.5
    scores = softcap * torch.tanh(scores / softcap) if softcap else scores
    mask = torch.ones(len(q), len(k)).tril(len(k) - len(q)).bool() if mask is None else mask
    scores = scores.masked_fill(~mask, -torch.inf)
    if sinks is not None:
        scores = torch.cat([scores, sinks[:, None, None].expand(-1, len(q), 1)], 2)
    return torch.einsum("hqk,kd->qhd", scores.softmax(2)[..., : len(k)], v[:, 0].float())

q, k, v, sinks = torch.randn(5, 2, 16), torch.randn(32, 1, 16), torch.randn(32, 1, 16), torch.randn(2)
starts, extras = ints(0, 2, 5), {"softcap": 1.5, "sinks": sinks}

def both(q, k, v, first, second, **options):
    parts = ((q[:2], first), (q[2:], second))
    return torch.cat([reference(rows, k[keys], v[keys], **options) for rows, keys in parts])

mask = torch.rand(5, 32) < 0.5
dense = tiletune.attention(*(each.transpose(0, 1)[None] for each in (q, k, v)), mask=mask, **extras)
seen["dense"] = close(dense[0].transpose(0, 1), reference(q, k, v, mask, **extras))

key_starts = ints(0, 7, 32)
packed, lse = tiletune.packed_attention(q, k, v, starts, key_starts, 3, 25, True, return_lse=True, **extras)
seen["packed"] = [close(packed, both(q, k, v, slice(7), slice(7, 32), **extras)), list(lse.shape)]

def paged(q, k, v, **options):
    caches = (each.unflatten(0, (2, 16)) for each in (k, v))
    got = tiletune.paged_attention(q, *caches, starts, ints(4, 9), ints(1, 0)[:, None], 3, 16, **options)
    return close(got, both(q, k, v, slice(16, 20), slice(9)))

seen["paged"] = paged(q, k, v)
seen["latent"] = paged(q, k, k[..., :8])
seen["8-bit cache"] = paged(q.half(), *(each.to(torch.float8_e4m3fn) for each in (k, v)))

# An exported program calls these by name and position. An argument that is added needs a default.
def signature(name):
    schema = getattr(torch.ops.tiletune, name).default._schema
    return {
        "arguments": {each.name: [index, str(each.type)] for index, each in enumerate(schema.arguments)},
        "required": sum(not each.has_default_value() for each in schema.arguments),
        "results": [str(each.type) for each in schema.returns],
    }

names = "gemm linear grouped_gemm attention packed_attention paged_attention layers".split()
seen["operators"] = {name: signature(name) for name in names}

x, weight = torch.randn(3, 16), torch.randn(8, 16, requires_grad=True)
with torch.enable_grad():
    tiletune.linear(x, weight).sum().backward()
seen["gradient"] = close(weight.grad, x.sum(0).expand(8, 16))

def through(model):
    first, _, last = model
    expected = torch.addmm(last.bias, torch.addmm(first.bias, x, first.weight.T).relu(), last.weight.T)
    tiletune.clear_plans()
    right = close(model(x), expected)
    report = [[entry.name, entry.kind, bool(entry.reason)] for entry in tiletune.report(model)]
    return {"right": right, "ran ours": bool(tiletune.plans()), "report": report}

seen["saved model"] = through(torch.load("accelerated.pt", weights_only=False))
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 8))
seen["accelerated"] = through(tiletune.accelerate(model, unmeasured=True))
tiletune.background_compile(False)

class MadeUpRouter(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2, 4))

mixture = nn.ModuleDict({"gate": MadeUpRouter(), "experts": nn.ParameterList([torch.ones(2, 4, 4)])})
report = tiletune.report(tiletune.accelerate(mixture, unmeasured=True))
seen["experts"] = [[name, kind, bool(reason)] for name, kind, reason in report]

with tiletune.record("recorded.txt"):
    model(x), model(x), x @ weight.T
seen["recorded"] = pathlib.Path("recorded.txt").read_text()
print(json.dumps(seen))
"""


def torch_calls() -> list[Json]:
    return [{"kind": "python", "code": PROGRAM, "torch": True}]
