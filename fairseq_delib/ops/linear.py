"""Products with a weight matrix, in few distinct shapes.

For each new shape of bf16 product, oneDNN compiles a kernel and keeps half a megabyte. So on a CPU
we pad the rows to one of a few counts.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from fairseq_delib.ops.precision import product_dtype

SMALLEST_ROW_STEP = 16


def padded_count(rows: int) -> int:
    """`rows`, or under a CPU's autocast the next of eight counts in each doubling."""
    if not torch.is_autocast_enabled("cpu"):
        return rows
    return rows + -rows % max(SMALLEST_ROW_STEP, (1 << rows.bit_length()) // 16)


def pad_rows(x: Tensor, count: int) -> Tensor:
    """`x` (N, ...), and then zeros up to `count` rows."""
    return x if len(x) == count else torch.cat([x, x.new_zeros(count - len(x), *x.shape[1:])])


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not torch.is_autocast_enabled("cpu"):
        return nn.functional.linear(x, weight, bias)
    if x.dim() != 2:
        return linear(x.reshape(-1, x.size(-1)), weight, bias).view(*x.shape[:-1], len(weight))
    rows = pad_rows(x.to(product_dtype(x)), padded_count(len(x)))
    return _first_rows(nn.functional.linear(rows, weight, bias), len(x))


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class StepProducts:
    """`linear` for each step of a recurrence, with the weight's gradient as one product in all.

    A step multiplies by a constant copy of the weight, and adds rows of the bias. The gradient
    that reaches those rows is that of the results, from which the weight's follows.
    """

    def __init__(self, weight: Tensor, bias: Tensor, sizes: Sequence[int]) -> None:
        """The nth call must have `sizes[n]` rows."""
        counts = [padded_count(size) for size in sizes]
        self.matrix = weight.detach().to(product_dtype(weight)).T
        self.dtype = weight.dtype
        self.inputs: list[Tensor] = []  # The steps fill it before the backward pass reads it.
        rows = _BiasRows.apply(weight, bias, self.inputs, sum(counts))
        self.offsets = iter(rows.split(counts))

    def __call__(self, x: Tensor) -> Tensor:
        offset = next(self.offsets)
        rows = pad_rows(x.to(self.matrix.dtype), len(offset))
        self.inputs.append(rows.detach())
        return _first_rows(torch.addmm(offset, rows, self.matrix), len(x)).to(self.dtype)


class _BiasRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, inputs: list[Tensor], count: int) -> Tensor:
        ctx.inputs, ctx.count = inputs, padded_count(count)
        return bias.to(product_dtype(bias)).expand(count, -1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, errors: Tensor) -> tuple[Tensor | None, ...]:
        inputs = pad_rows(torch.cat(ctx.inputs), ctx.count)
        return pad_rows(errors, ctx.count).T @ inputs, errors.sum(dim=0), None, None


def _first_rows(x: Tensor, count: int) -> Tensor:
    """Even a slice of everything would cost a copy in the backward pass."""
    return x if len(x) == count else x[:count]
