"""The calls under PyTorch's tracers, autograd and autocast."""

import io
import unittest

import tiletune
import tiletune.operators
import torch
from random_tensors import DEVICES, Draw
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn import functional
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE = DEVICES[-1]
ACTIVATIONS = {
    None: lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}


def tensors(*shapes, dtype=torch.float32, requires_grad=False):
    draw = Draw(len(shapes), DEVICE)
    return [draw.dense(shape, dtype).requires_grad_(requires_grad) for shape in shapes]


def integers(*values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def every_call(x, w, bias):
    """x is [tokens, 32], for at least 5 tokens."""
    count = x.shape[0]
    ends = torch.arange(2, dtype=torch.int32, device=x.device) * (count - 2) + 2
    starts = functional.pad(ends, (1, 0))
    h = tiletune.linear(x, w, bias, "silu", residual=x, scale_x=0.25)
    h = tiletune.gemm(h, w.T, alpha=0.125, c=bias)
    h = tiletune.grouped_gemm(h, torch.stack((w, -w)), ends, scale_b=0.125).view(count, 2, 16)
    h, lse = tiletune.packed_attention(h, h, h, starts, starts, count, count, causal=True, return_lse=True)
    pages, table = w.view(2, 16, 2, 16), ends[:, None] % 2
    h = h + lse.T[..., None] + tiletune.paged_attention(h, pages, pages, starts, ends, table, count, 16)
    h = h.transpose(0, 1)[None]
    return tiletune.attention(h, h, h, causal=True, softcap=20.0)


class EveryCall(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w, self.bias = map(torch.nn.Parameter, tensors((32, 32), (32,)))

    def forward(self, x):
        return every_call(x, self.w, self.bias)


class Spy(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.namespace == "tiletune":
            self.calls[func] = args
        return func(*args, **kwargs or {})


class Tracing(unittest.TestCase):
    def setUp(self):
        torch.compiler.reset()
        self.model = EveryCall()
        self.inputs = [tensors((count, 32))[0] for count in (7, 12)]
        with torch.no_grad():
            self.expected = [self.model(x) for x in self.inputs]

    def check(self, function):
        for x, expected in zip(self.inputs, self.expected, strict=True):
            assert_close(function(x), expected, rtol=0, atol=0)

    def test_opcheck_passes_for_every_operator(self):
        layer = tiletune.accelerate(torch.nn.Linear(32, 8, device=DEVICE), unmeasured=True)
        self.addCleanup(tiletune.background_compile, False)
        with torch.no_grad(), Spy() as spy:
            self.model(self.inputs[0])
            layer(self.inputs[0])
        defined = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("tiletune::")}
        # That one does nothing but raise.
        self.assertEqual({operator.name() for operator in spy.calls}, defined - {"tiletune::no_gradient"})
        for operator, arguments in spy.calls.items():
            has_gradient = operator.name() in ("tiletune::gemm", "tiletune::linear")
            arguments = torch.utils._pytree.tree_map_only(
                torch.Tensor,
                lambda each, wanted=has_gradient: each.detach().requires_grad_(wanted),
                arguments,
            )
            with self.subTest(operator.name()):
                torch.library.opcheck(operator, arguments)

    def test_one_graph_serves_all_sizes(self):
        compiled = torch.compile(self.model, fullgraph=True, dynamic=True, backend="aot_eager")
        compiled(self.inputs[0])
        with torch.compiler.set_stance("fail_on_recompile"):
            self.check(compiled)
        with self.assertRaisesRegex(NotImplementedError, "tiletune.attention has no gradient"):
            compiled(self.inputs[0]).sum().backward()

    def test_an_exported_program_is_saved_and_loaded(self):
        tokens = torch.export.Dim("tokens", min=5, max=64)
        program = torch.export.export(self.model, (self.inputs[0],), dynamic_shapes=({0: tokens},))
        torch.export.save(program, file := io.BytesIO())
        self.check(torch.export.load(io.BytesIO(file.getvalue())).module())

    def test_tracers_record_the_calls(self):
        x, w, other = tensors((5, 8), (6, 8), (5, 8))

        def function(x, w):
            return tiletune.gemm(tiletune.linear(x, w, activation="relu"), w, out=torch.empty_like(x))

        tracers = {
            "real": make_fx(function),
            "symbolic": make_fx(function, tracing_mode="symbolic"),
            "before dispatch": make_fx(function, pre_dispatch=True),
            "jit": lambda *inputs: torch.jit.trace(function, inputs),
        }
        for name, trace in tracers.items():
            with self.subTest(name):
                assert_close(trace(x, w)(other, w), (other @ w.T).relu() @ w)

    def test_out_keeps_what_a_call_does_not_write(self):
        a, b, q = tensors((6, 8), (2, 8, 4), (6, 2, 8))

        def function(a, b, q, first, second):
            tiletune.grouped_gemm(a, b, integers(1, 4), out=first)
            tiletune.packed_attention(q, q, q, integers(0, 4), integers(0, 6), 4, 6, out=second)

        outs = [[torch.full(shape, 7.0, device=DEVICE) for shape in ((6, 4), (6, 2, 8))] for _ in range(2)]
        function(a, b, q, *outs[0])
        torch.compile(function, fullgraph=True, backend="aot_eager")(a, b, q, *outs[1])
        assert_close(outs[1], outs[0])
        self.assertTrue(all((out[4:] == 7).all() and (out[:4] != 7).all() for out in outs[1]))

    def test_vmap(self):
        x, w = tensors((3, 5, 8), (6, 8))
        assert_close(torch.vmap(lambda each: tiletune.linear(each, w))(x), x @ w.T)


class Gradients(unittest.TestCase):
    def check(self, ours, theirs, inputs):
        (seed,) = tensors(theirs.shape)
        assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
        firsts = [torch.autograd.grad(y, inputs, seed, create_graph=True) for y in (ours, theirs)]
        assert_close(*firsts, rtol=1e-4, atol=1e-4)
        seconds = [torch.autograd.grad(first[0].square().sum(), inputs[1]) for first in firsts]
        assert_close(*seconds, rtol=1e-3, atol=1e-2)

    def test_gemm(self):
        for shapes in (
            ((5, 7), (7, 3), (3,)),
            ((2, 5, 7), (7, 3), (5, 3)),
            ((2, 1, 5, 7), (4, 7, 3), (4, 1, 1)),
        ):
            a, b, c = inputs = tensors(*shapes, requires_grad=True)
            with self.subTest(shapes):
                ours = tiletune.gemm(a, b, alpha=0.5, beta=-2.0, c=c, scale_a=3)
                self.check(ours, 1.5 * a @ b - 2 * c, inputs)

    def test_linear(self):
        for name, activation in ACTIVATIONS.items():
            for gated, rows in ((False, (2, 5)), (True, (5,)), (True, ())):
                shapes = (*rows, 7), (6, 7), (6,), (*rows, 3 if gated else 6)
                x, w, bias, residual = inputs = tensors(*shapes, requires_grad=True)
                y = 0.5 * x @ w.T + bias
                y = activation(y[..., :3]) * y[..., 3:] if gated else activation(y)
                with self.subTest(activation=name, gated=gated, rows=rows):
                    ours = tiletune.linear(x, w, bias, name, gated, residual, scale_weight=0.5)
                    self.check(ours, y + residual, inputs)

    def test_through_out_and_torch_compile(self):
        x, w = inputs = tensors((5, 7), (6, 7), requires_grad=True)
        self.check(tiletune.linear(x, w, out=torch.empty(5, 6, device=DEVICE)), x @ w.T, inputs)
        compiled = torch.compile(
            lambda: tiletune.linear(x, w, None, "silu"), fullgraph=True, backend="aot_eager"
        )
        gradients = [torch.autograd.grad(y.sum(), inputs) for y in (compiled(), functional.silu(x @ w.T))]
        assert_close(*gradients)

    def test_an_output_that_autograd_cannot_follow_is_written_with_a_warning(self):
        a, b, parameter = tensors((5, 7), (7, 3), (5, 3), requires_grad=True)
        with torch.no_grad():
            view = torch.ones(9, 3, device=DEVICE)[:5]
        with torch.inference_mode():
            frozen = view.clone()
        for index, out in enumerate(
            (parameter, view, frozen, torch.ones(2, 5, 3, device=DEVICE).unbind()[1])
        ):
            expected = out.detach() - a @ b
            with self.subTest(index), self.assertWarnsRegex(tiletune.TiletuneWarning, "has no gradient"):
                self.assertIs(tiletune.gemm(a, b, alpha=-1.0, c=out, out=out), out)
                assert_close(out, expected)
        self.assertTrue(parameter.is_leaf and parameter.requires_grad)

    def test_numbers_that_a_direct_call_takes(self):
        a, q = tensors((5, 5), (1, 2, 4, 8), requires_grad=True)
        assert_close(tiletune.gemm(a, a, alpha=torch.tensor(2.0)), 2 * a @ a)
        assert_close(tiletune.attention(q, q, q, sliding_window=10**30), tiletune.attention(q, q, q))

    def test_an_output_that_is_used_again_lets_go_of_earlier_operands(self):
        x, w = inputs = tensors((5, 7), (6, 7), requires_grad=True)
        out, earlier = torch.empty(5, 6, device=DEVICE), torch.ones_like(x)
        tiletune.linear(earlier, w, out=out)
        memory = StorageWeakRef(earlier.untyped_storage())
        del earlier
        self.assertFalse(memory.expired())
        tiletune.linear(x, w, out=out)
        self.assertTrue(memory.expired())
        self.check(tiletune.linear(x, w, residual=out, out=out), 2 * x @ w.T, inputs)

    def test_an_operand_from_inference_mode(self):
        x, w = tensors((5, 7), (6, 7), requires_grad=True)
        with torch.inference_mode():
            frozen = x.clone()
        gradients = [torch.autograd.grad(y.sum(), w) for y in (tiletune.linear(frozen, w), x @ w.T)]
        assert_close(*gradients)

    def test_other_calls_raise_in_backward(self):
        q, a, b, scale = tensors((1, 2, 16, 8), (4, 8), (1, 8, 4), (), requires_grad=True)
        tokens, starts = q[0].transpose(0, 1), integers(0, 16)
        pages, narrow = tokens[None], a.detach().to(torch.float8_e4m3fn)
        results = {
            "attention": tiletune.attention(q, q, q, return_lse=True)[1],
            "packed_attention": tiletune.packed_attention(tokens, tokens, tokens, starts, starts, 16, 16),
            "paged_attention": tiletune.paged_attention(
                tokens, pages, pages, starts, integers(16), integers(0)[None], 16, 16
            ),
            "grouped_gemm": tiletune.grouped_gemm(a, b, integers(4), out=torch.empty(4, 4, device=DEVICE)),
            "gemm of 8-bit operands": tiletune.gemm(narrow, narrow.T, scale_a=scale),
            "linear of 8-bit operands": tiletune.linear(narrow, narrow, scale_x=scale),
        }
        for name, result in results.items():
            with self.subTest(name), self.assertRaisesRegex(NotImplementedError, f"{name} has no gradient"):
                result.sum().backward()

    def test_a_tangent_is_refused(self):
        x, w = tensors((5, 7), (6, 7))
        with forward_ad.dual_level(), self.assertRaisesRegex(NotImplementedError, "x has a tangent"):
            tiletune.linear(forward_ad.make_dual(x, x), w)


class Eager(unittest.TestCase):
    def test_autocast(self):
        x, w, bias, q = tensors((5, 8), (6, 8), (6,), (1, 2, 4, 8), requires_grad=True)
        with torch.autocast(DEVICE, torch.bfloat16):
            ours, theirs = tiletune.linear(x, w, bias), functional.linear(x, w, bias)
            self.assertEqual(tiletune.gemm(x, w.T).dtype, torch.bfloat16)
            self.assertEqual(tiletune.attention(q, q, q, bias=q[..., :4]).dtype, torch.bfloat16)
            assert_close(tiletune.gemm(x, w.T, torch.float32), (x.double() @ w.double().T).float())
        assert_close(ours, theirs)
        assert_close(*(torch.autograd.grad(y.sum(), (x, w, bias)) for y in (ours, theirs)))

    def test_a_batch_times_one_matrix_is_one_problem(self):
        x, w = tensors((2, 5, 8), (6, 8))
        for call in (lambda: tiletune.linear(x, w), lambda: tiletune.gemm(x, w.T)):
            tiletune.clear_plans()
            assert_close(call(), x @ w.T)
            self.assertIn("-g 1 -m 10 -n 6 -k 8", tiletune.plans()[0].problem)

    def test_bad_arguments_raise_the_same_with_gradients(self):
        x, w = tensors((5, 8), (6, 8), requires_grad=True)
        calls = (
            lambda: tiletune.linear(x, w, activation="tanh"),
            lambda: tiletune.linear(x, w.T),
            lambda: tiletune.linear(x, w, bias=3),
            lambda: tiletune.gemm(x, w),
            lambda: tiletune.gemm(x, w.T, alpha="2"),
            lambda: tiletune.gemm(x, w.T, out=torch.empty(2, 5, 6, device=DEVICE)),
            lambda: tiletune.gemm(x.double(), w.T.double()),
        )
        for index, call in enumerate(calls):
            with torch.no_grad(), self.assertRaises((TypeError, ValueError)) as direct:
                call()
            with self.subTest(index), self.assertRaises(type(direct.exception)):
                call()
