"""What the tests of tiletune.accelerate share."""

import copy
import re
import unittest

import tiletune
import torch
from random_tensors import DEVICES
from torch._dynamo.backends.common import aot_autograd
from torch._inductor import config
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.fx_passes.post_grad import view_to_reshape

DEVICE = DEVICES[-1]


def compiled_with_fusion(model, **options):
    """Inductor's graph and our pass, without the seconds that its C++ takes to compile."""

    def compiler(module, _inputs):
        view_to_reshape(module)
        config.post_grad_custom_pre_pass(module.graph)
        module.graph.lint()
        module.recompile()
        return module

    backend = aot_autograd(fw_compiler=compiler, decompositions=select_decomp_table())
    return torch.compile(model, backend=backend, fullgraph=True, **options)


def problems(pattern, without=""):
    """The pattern's group in each problem that has run and has it."""
    texts = (plan.problem.replace(without, "") for plan in tiletune.plans())
    return {found[1] for text in texts if (found := re.search(pattern, text))}


class Case(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        tiletune.clear_plans()
        self.addCleanup(torch.set_grad_enabled, True)
        self.addCleanup(tiletune.background_compile, False)
        torch.set_grad_enabled(False)

    def pair(self, model):
        """A copy of the model, and the model accelerated."""
        torch.compiler.reset()
        tiletune.clear_plans()
        return copy.deepcopy(model), tiletune.accelerate(model, unmeasured=True)
