"""Dot-product attention that a traced graph holds as one of ONNX Runtime's own operators.

It stands for ten standard ones, and for one sentence their number is most of their cost.
"""

from typing import Any

import torch
from torch import Tensor

from fairseq_delib.ops.attention import Keys, dot_product_attention, split_heads

OPERATOR = "com.microsoft::MultiHeadAttention"


def attend(queries: Tensor, keys: Keys, dropout: float = 0.0) -> Tensor:
    """`dot_product_attention`"""
    if not torch.jit.is_tracing():
        return dot_product_attention(queries, keys, dropout)
    mask = keys.mask
    if mask.dim() < 4 or mask.size(2) != queries.size(1):  # The operator wants a row a query.
        mask = mask + queries.new_zeros(1, 1, queries.size(1), 1)
    return _Attend.apply(int(keys.keys.size(1)), queries, keys.keys, keys.values, mask)


def append_and_attend(
    queries: Tensor, keys: Tensor, values: Tensor, past: Keys
) -> tuple[Tensor, Tensor, Tensor]:
    """Add `keys` and `values` (B, T, D) to `past`, whose mask covers them. Return those too."""
    run = _AppendAndAttend.apply if torch.jit.is_tracing() else _AppendAndAttend.forward
    return run(int(past.keys.size(1)), queries, keys, values, *past)


class _Traced(torch.autograd.Function):
    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """There is no backward pass to prepare for."""


class _Attend(_Traced):
    @staticmethod
    def forward(heads: int, queries: Tensor, *keys: Tensor) -> Tensor:
        return dot_product_attention(queries, Keys(*keys))

    @staticmethod
    def symbolic(graph: Any, heads: int, queries: Any, keys: Any, values: Any, mask: Any) -> Any:
        absent = _absent(graph)
        mixed = graph.op(OPERATOR, queries, keys, values, absent, absent, mask, num_heads_i=heads)
        return _of_rank(3, mixed, like=queries)


class _AppendAndAttend(_Traced):
    @staticmethod
    def forward(
        heads: int, queries: Tensor, keys: Tensor, values: Tensor, *past: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        old = Keys(*past)
        keys = torch.cat([old.keys, split_heads(keys, heads)], dim=2)
        values = torch.cat([old.values, split_heads(values, heads)], dim=2)
        return dot_product_attention(queries, Keys(keys, values, old.mask)), keys, values

    @staticmethod
    def symbolic(graph: Any, heads: int, queries: Any, keys: Any, values: Any, *past: Any) -> Any:
        old, absent = Keys(*past), _absent(graph)
        inputs = queries, keys, values, absent, absent, old.mask, old.keys, old.values
        outputs = graph.op(OPERATOR, *inputs, num_heads_i=heads, outputs=3)
        return tuple(
            _of_rank(rank, x, like=queries) for rank, x in zip((3, 4, 4), outputs, strict=True)
        )


def _of_rank(rank: int, value: Any, like: Any) -> Any:
    """The exporter cannot infer the types of an operator that it does not know."""
    return value.setType(like.type().with_sizes([None] * rank))


def _absent(graph: Any) -> Any:
    """An optional input that is left out: the operator's bias and its other kind of mask."""
    return graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())
