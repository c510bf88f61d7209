"""The operators in `torch.ops.tiletune`. Import this before loading an exported program that has them."""

from . import _attention as _attention
from . import _gemm as _gemm
from . import _layers as _layers
