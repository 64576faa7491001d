"""The output layer and its loss together, a block of rows at a time.

The logits of a batch are the largest tensor in training. Here each block of them is made, turned
into its gradient and dropped while it is still in the cache.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fairseq_delib.ops.linear import pad_rows, padded_count
from fairseq_delib.ops.precision import product_dtype, sum_dtype

CPU_BLOCK_ROWS = 256
GPU_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Targets:
    """What each of N rows should predict."""

    words: Tensor  # (N,)
    weights: Tensor  # (N,), each row's factor in the loss
    smoothing: float = 0.0  # the mass spread over the other words, as fairseq spreads it


def cross_entropy(
    features: Tensor, weight: Tensor, bias: Tensor | None, targets: Targets
) -> tuple[Tensor, Tensor]:
    """The weighted, smoothed loss of softmax(features weight' + bias), and each row's log P.

    Only the loss is differentiable.
    """
    differentiable = torch.is_grad_enabled() and (features.requires_grad or weight.requires_grad)
    dtype = product_dtype(features)
    count = padded_count(len(features))
    words, weights = pad_rows(targets.words, count), pad_rows(targets.weights, count)
    rows, padded = pad_rows(features.to(dtype), count), Targets(words, weights, targets.smoothing)
    with torch.autocast(features.device.type, enabled=False):
        loss, log_probs = _CrossEntropy.apply(rows, weight, bias, padded, differentiable)
    return loss, log_probs[: len(features)]


def without_words(bias: Tensor | None, weight: Tensor, words: Tensor) -> Tensor:
    """An output bias under which `words` have probability zero."""
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    return bias.index_fill(0, words, -math.inf)


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Targets,
        differentiable: bool,
    ) -> tuple[Tensor, Tensor]:
        exact = sum_dtype(features.dtype)
        matrix = weight.to(features.dtype)
        offset = None if bias is None else bias.to(features.dtype)
        spread = targets.smoothing / (len(weight) - 1)
        peak = 1 - targets.smoothing - spread
        log_probs = features.new_empty(len(features), dtype=exact)
        losses = torch.empty_like(log_probs)
        gradients = _Gradients(features, matrix, bias is not None) if differentiable else None

        block_rows = CPU_BLOCK_ROWS if features.is_cpu else GPU_BLOCK_ROWS
        # Fresh blocks of this size would fragment the heap, and fault their pages in.
        narrow = features.new_empty(min(block_rows, len(features)), len(weight))
        wide = narrow if narrow.dtype == exact else torch.empty_like(narrow, dtype=exact)
        for start in range(0, len(features), block_rows):
            block = slice(start, start + block_rows)
            words = targets.words[block, None]
            products = _linear_into(narrow[: len(words)], features[block], matrix, offset)
            logits = wide[: len(words)].copy_(products)
            chosen, largest = logits.gather(1, words)[:, 0], logits.amax(dim=1)
            total = logits.sum(dim=1) if spread else 0
            probs = torch.softmax(logits, dim=1, out=logits)
            # The likeliest word gives the normaliser without a second sweep of exponentials.
            normaliser = largest - probs.amax(dim=1).log()
            log_probs[block] = chosen - normaliser
            losses[block] = -peak * log_probs[block] - spread * (total - len(weight) * normaliser)
            if gradients:
                errors = probs.sub_(spread) if spread else probs
                errors.scatter_add_(1, words, errors.new_full(words.shape, -peak))
                gradients.add(block, errors, products, targets.weights[block, None].to(exact))

        if gradients:
            ctx.save_for_backward(gradients.features, gradients.weight, gradients.bias)
        ctx.mark_non_differentiable(log_probs)
        return (losses * targets.weights).masked_fill_(targets.weights == 0, 0).sum(), log_probs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if part is None else part * scale for part in ctx.saved_tensors), None, None


def _linear_into(out: Tensor, x: Tensor, matrix: Tensor, offset: Tensor | None) -> Tensor:
    if offset is None:
        return torch.mm(x, matrix.T, out=out)
    return torch.addmm(offset, x, matrix.T, out=out)


class _Gradients:
    """The loss's gradient for the output layer and its input, summed over the blocks."""

    def __init__(self, inputs: Tensor, matrix: Tensor, has_bias: bool) -> None:
        exact = sum_dtype(inputs.dtype)
        self.inputs, self.matrix = inputs, matrix
        self.features = torch.empty_like(inputs, dtype=exact)
        self.weight = torch.zeros_like(matrix, dtype=exact)
        self.bias = matrix.new_zeros(len(matrix), dtype=exact) if has_bias else None

    def add(self, block: slice, errors: Tensor, room: Tensor, weights: Tensor) -> None:
        """`errors` is the gradient for the block's logits, before its rows' `weights`.

        `room` has their shape and the products' type, and may be `errors` itself.
        """
        if self.bias is not None:
            self.bias.addmv_(errors.T, weights[:, 0])
        errors = room.copy_(errors)
        self.features[block] = (errors @ self.matrix) * weights
        inputs = self.inputs[block] * weights
        if errors.dtype == self.weight.dtype:
            self.weight.addmm_(errors.T, inputs)
        else:  # Large rewards could overflow a sum in fp16, and no loss scale reaches this one.
            scale = inputs.abs().amax().clamp(min=1)
            self.weight.addcmul_(errors.T @ (inputs / scale).to(errors.dtype), scale)
