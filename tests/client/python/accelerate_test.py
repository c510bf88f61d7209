"""tiletune.accelerate on plain PyTorch modules."""

import copy
import io
import os
import subprocess
import tempfile
from unittest import mock

import tiletune
import torch
from accelerated import DEVICE, Case, compiled_with_fusion, problems
from torch import nn
from torch.nn import functional
from torch.testing import assert_close


class Layers(nn.Module):
    """Three layers that could share an input, and a function of them."""

    def __init__(self, function, bias=True):
        super().__init__()
        self.a, self.b, self.c = (nn.Linear(16, 16, bias, DEVICE) for _ in range(3))
        self.function = function

    def forward(self, x):
        return self.function(self, x)


def swiglu(m, x):
    return x + m.c(functional.silu(m.a(x)) * m.b(x))


def halves(m, x):
    gate, up = m.a(x).chunk(2, -1)
    return up * functional.gelu(gate)


def twice_used(m, x):
    y = m.a(x)
    return functional.relu(y), y + x


def changed_in_between(m, x):
    x = x.clone()
    gate = functional.silu(m.a(x))
    x.mul_(2)
    return gate * m.b(x)


class Attention(nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.qkv = nn.Linear(16, 48, device=DEVICE)
        self.options = options

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        return (
            functional.scaled_dot_product_attention(q, k, v, **self.options).transpose(1, 2).reshape(x.shape)
        )


class Subclass(torch.Tensor):
    pass


class Accelerate(Case):
    def setUp(self):
        super().setUp()
        self.x = torch.randn(2, 5, 16, device=DEVICE)

    def reasons(self, model):
        return {entry.name: entry.reason for entry in tiletune.report(model)}

    def test_fusion(self):
        cases = {
            "swiglu": (swiglu, ["32 -activation silu -gated true", "16 -residual true"]),
            "one weight": (halves, ["16 -activation gelu -gated true"]),
            "three on one input": (
                lambda m, x: m.c(x).view(10, 16).T @ (m.a(x) - m.b(x)).view(10, 16),
                ["48"],
            ),
            "tanh": (
                lambda m, x: functional.gelu(m.a(x), approximate="tanh") + x,
                ["16 -activation gelu_tanh -residual true"],
            ),
            "in place": (lambda m, x: m.a(x).relu_(), ["16 -activation relu"]),
            "gate after its values": (
                lambda m, x: functional.relu(m.b(x)) * m.a(x),
                ["16 -activation relu", "16"],
            ),
            "joined twice": (lambda m, x: m.a(y := m.a(x)) - m.b(y) * m.b(x).sum(), ["32"]),
            "twice used": (twice_used, ["16"]),
            "changed in between": (changed_in_between, ["16 -activation silu", "16"]),
            "residual first": (lambda m, x: functional.relu(m.a(x) + x), ["16 -residual true"]),
            "broadcast, scaled": (lambda m, x: torch.add(x, m.a(x), alpha=2) * (m.c(x) + x[0]), ["16"]),
            "almost silu": (lambda m, x: (y := m.a(x)) * torch.sigmoid(1.702 * y), ["16"]),
            "strides": (lambda m, x: m.a(x).as_strided((4, 4), (7, 1)).sum() * m.b(x), ["16"]),
        }
        for name, (function, expected) in cases.items():
            with self.subTest(name):
                plain, ours = self.pair(Layers(function, bias=False))
                assert_close(compiled_with_fusion(ours)(self.x), plain(self.x))
                self.assertEqual(problems("-m 10 -n (.*)", " -k 16"), set(expected))

    def test_fusion_with_biases_in_bf16_and_for_any_size(self):
        plain, ours = self.pair(Layers(swiglu).bfloat16())
        compiled = compiled_with_fusion(ours, dynamic=True)
        for stance, x in (("default", self.x), ("fail_on_recompile", self.x.repeat(2, 3, 1))):
            with torch.compiler.set_stance(stance):
                assert_close(compiled(x.bfloat16()), plain(x.bfloat16()), atol=0.03, rtol=0.02)
        self.assertEqual(problems("-bias true (.*)"), {"-activation silu -gated true", "-residual true"})

    def test_a_sum_reaches_a_layer_norm_unrounded(self):
        plain, ours = self.pair(Layers(lambda m, x: functional.layer_norm(m.a(x) + x, (16,)), bias=False))
        x = self.x.bfloat16()
        assert_close(compiled_with_fusion(ours.bfloat16())(x), plain.bfloat16()(x), atol=0.03, rtol=0.02)
        self.assertEqual(problems("-m 10 -n (.*)", " -k 16"), {"16"})

    def test_weights_that_change_later(self):
        plain, ours = self.pair(Layers(lambda m, x: swiglu(m, x) * (m.a(-x) - m.b(-x))))
        compiled = compiled_with_fusion(ours)
        other = Layers(swiglu).state_dict()
        changes = {
            "loaded": lambda model: model.load_state_dict(other),
            "edited": lambda model: model.b.weight.data.mul_(2),
            "replaced": lambda model: setattr(model.b, "bias", nn.Parameter(other["a.bias"].clone())),
            "converted": lambda model: model.half().float(),
            "assigned": lambda model: model.load_state_dict(other, assign=True),
        }
        for name, change in changes.items():
            with self.subTest(name):
                change(plain), change(ours)
                assert_close(compiled(self.x), plain(self.x))

    def test_parameters_keep_their_identity_ties_and_size(self):
        model = Layers(swiglu)
        model.tied, model.alias = nn.Embedding(16, 16), nn.Linear(16, 16, device=DEVICE)
        model.tied.weight, model.alias.weight.data = model.a.weight, model.c.weight.data
        parameters, state = list(model.parameters()), copy.deepcopy(model.state_dict())
        tiletune.accelerate(tiletune.accelerate(model, unmeasured=True), unmeasured=True)
        self.assertEqual(list(map(id, model.parameters())), list(map(id, parameters)))
        self.assertEqual(model.alias.weight.data_ptr(), model.c.weight.data_ptr())
        assert_close(model.state_dict(), state, rtol=0, atol=0)

        model = tiletune.accelerate(Layers(swiglu), unmeasured=True)
        self.assertEqual(model.b.weight.data_ptr(), model.a.weight.data_ptr() + model.a.weight.nbytes)
        self.assertTrue(all(each.untyped_storage().nbytes() == each.nbytes for each in model.parameters()))

    def test_copies_and_pickles_stand_alone(self):
        plain, ours = self.pair(nn.Sequential(Layers(swiglu), Attention()))
        torch.save(ours, file := io.BytesIO())
        copies = copy.deepcopy(ours), torch.load(io.BytesIO(file.getvalue()), weights_only=False)
        ours[1].qkv.weight.zero_()
        for each in copies:
            assert_close(each(self.x), plain(self.x))

    def test_hooks_see_what_they_saw(self):
        plain, ours = self.pair(Layers(swiglu))
        for model in (plain, ours):
            model.a.register_forward_hook(lambda module, inputs, output: output - output.mean())
        assert_close(ours(self.x), plain(self.x))
        assert_close(compiled_with_fusion(ours)(self.x), plain(self.x))

    def test_attention(self):
        mask = torch.rand(5, 5, device=DEVICE) < 0.7
        for options in ({}, {"is_causal": True, "scale": 0.2}, {"attn_mask": mask.fill_diagonal_(True)}):
            plain, ours = self.pair(Attention(**options))
            for model in (ours, compiled_with_fusion(ours)):
                with self.subTest(list(options)):
                    tiletune.clear_plans()
                    assert_close(model(self.x), plain(self.x))
                    self.assertEqual(problems(r"-num_heads_q (\d+)"), {"2"})

    def test_what_is_left_to_pytorch(self):
        float_mask = torch.zeros(5, 5, device=DEVICE)
        cases = {
            "dropout": (Attention(dropout_p=0.5), self.x),
            "not boolean": (Attention(attn_mask=float_mask), self.x),
            "torch.float64": (Attention().double(), self.x.double()),
            "Subclass": (Attention(), self.x.as_subclass(Subclass)),
        }
        for reason, (model, x) in cases.items():
            with self.subTest(reason):
                outputs = [(torch.manual_seed(1), each(x))[1] for each in self.pair(model)]
                assert_close(*outputs)
                self.assertIn(reason, self.reasons(model)[""])
                self.assertEqual(problems(r"-num_heads_q (\d+)"), set())

    def test_training_is_pytorchs(self):
        plain, ours = self.pair(nn.Sequential(Layers(swiglu), Attention()))
        with torch.enable_grad():
            gradients = [
                torch.autograd.grad(each(self.x).sum(), list(each.parameters())) for each in (plain, ours)
            ]
        assert_close(*gradients)
        self.assertEqual(tiletune.plans(), [])
        self.assertTrue(all("needs a gradient" in reason for reason in self.reasons(ours).values()))
        ours(self.x)
        self.assertEqual(set(self.reasons(ours).values()), {""})

    def test_autocast(self):
        plain, ours = self.pair(nn.Sequential(Layers(swiglu), Attention()))
        with torch.autocast(DEVICE, torch.bfloat16):
            for model in (ours, compiled_with_fusion(ours)):
                assert_close(model(self.x), plain(self.x), atol=0.03, rtol=0.02)
        self.assertEqual(problems(r"-t (\w+)"), {"bf16"})

    def test_a_device_without_measurements_is_left_alone(self):
        model = tiletune.accelerate(Attention().cpu())
        model(self.x.cpu())
        self.assertEqual(tiletune.plans(), [])
        self.assertIs(type(model.qkv), nn.Linear)
        self.assertEqual(
            self.reasons(model),
            {"": "no f32 attention has been measured on cpu", "qkv": "no f32 gemm has been measured on cpu"},
        )

    def test_a_sweep_counts_as_measurements_of_its_operation(self):
        problem = "-t f32 -transA false -transB true -m 10 -n 48 -k 16"
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.dict(os.environ, TILETUNE_DB=f"{folder}/t.db"),
        ):
            command = [
                os.environ["TILETUNE"],
                "sweep",
                "--device",
                "cpu",
                "--evals",
                "2",
                "--problem",
                problem,
            ]
            subprocess.run(command, check=True, capture_output=True)
            model = tiletune.accelerate(Attention().cpu())
            model(self.x.cpu())
        self.assertEqual([plan.match for plan in tiletune.plans()], ["predicted"])
        self.assertEqual(self.reasons(model), {"": "no f32 attention has been measured on cpu", "qkv": ""})

    def test_the_report(self):
        normed = nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))
        model = nn.ModuleDict({"layers": nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)), "normed": normed})
        self.assertEqual(set(self.reasons(model).values()), {"it has not been accelerated"})
        self.assertEqual(
            str(tiletune.report(tiletune.accelerate(model, unmeasured=True))),
            "   2 linear    layers.*  tiletune\n   1 linear    normed    PyTorch: it is a ParametrizedLinear",
        )
        with self.assertRaisesRegex(TypeError, "must be a torch.nn.Module"):
            tiletune.accelerate(swiglu)

    def test_only_stacked_experts_are_reported_as_experts(self):
        stacked = nn.ModuleDict(
            {"experts": nn.ParameterList([torch.ones(2, 4, 4)]), "conv": nn.Conv1d(4, 4, 1)}
        )
        apart = nn.ModuleDict({"experts": nn.ModuleList([nn.Linear(4, 4)])})
        report = tiletune.report(tiletune.accelerate(nn.Sequential(stacked, apart), unmeasured=True))
        self.assertEqual(
            [(name, kind, bool(reason)) for name, kind, reason in report],
            [("0.experts", "experts", True), ("1.experts.0", "linear", False)],
        )

    def test_export(self):
        plain, ours = self.pair(nn.Sequential(Layers(swiglu), Attention()))
        program = torch.export.export(ours, (self.x,))
        self.assertIn("tiletune.layers", str(program.graph))
        self.assertIn("tiletune.attention", str(program.graph))
        assert_close(program.module()(-self.x), plain(-self.x))

    def test_a_program_exported_for_inference_refuses_to_train(self):
        program = torch.export.export(self.pair(Layers(swiglu))[1], (self.x,))
        with torch.enable_grad(), self.assertRaisesRegex(NotImplementedError, "layers has no gradient"):
            program.module()(self.x).sum().backward()
