"""How the decorator compares a config's outputs with the expected ones."""

import unittest

import torch
from triton_kernels import DEVICE

from tiletune.triton._compare import difference, poison, tolerance_for  # isort: skip


class Comparison(unittest.TestCase):
    def test_rounding_passes_and_a_small_bias_does_not(self):
        exact = torch.randn(64, 64, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
        for dtype, bias in ((torch.float32, 1e-3), (torch.float16, 0.02), (torch.bfloat16, 0.1)):
            tolerance = tolerance_for(dtype, [dtype, torch.int32])
            nearby = (exact * (1 + torch.finfo(dtype).eps)).to(dtype)
            self.assertIsNone(difference(nearby, exact.to(dtype), tolerance))
            nearby[3, 5] += bias * (1 + exact[3, 5].abs())
            self.assertRegex(difference(nearby, exact.to(dtype), tolerance), r"^\[3, 5\] is")

    def test_a_mask_value_hides_no_error(self):
        scores = torch.randn(64, 64, generator=torch.Generator().manual_seed(2)).to(DEVICE)
        is_masked = torch.ones_like(scores).triu(-32).bool()
        for mask in (-1e4 + scores, -1e9, torch.finfo().min, -torch.inf, torch.nan):
            expected = scores.where(~is_masked, mask)
            self.assertIsNone(difference(expected * 0.99999, expected, 1e-4))
            for row, column in ((63, 0), (0, 63)):
                found = expected.clone()
                found[row, column] = scores[row, column] + 0.01
                self.assertRegex(difference(found, expected, 1e-4), rf"^\[{row}, {column}\] is")

    def test_a_large_row_may_have_larger_errors(self):
        expected = torch.randn(256, 64, generator=torch.Generator().manual_seed(3))
        expected[0] *= 50
        expected[:2, 0] = 0
        for row, passes in ((0, True), (1, False)):
            found = expected.clone()
            found[row, 0] = 0.02
            self.assertEqual(difference(found, expected, 1e-3) is None, passes)

    def test_every_type_can_be_poisoned(self):
        for dtype in (torch.bool, torch.int8, torch.uint8, torch.int64, torch.bfloat16, torch.float8_e4m3fn):
            zeros = torch.zeros(3, device=DEVICE).to(dtype)
            poisoned = zeros.clone()
            poison(poisoned)
            self.assertIsNotNone(difference(poisoned, zeros, tolerance_for(dtype, [])), dtype)
